"""Turns a program into LLVM text."""
