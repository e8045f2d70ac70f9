/* Asks for huge pages under large outputs that have never been touched. */
#ifndef LANEWISE_HUGE_PAGES_H
#define LANEWISE_HUGE_PAGES_H

#include "walk.h"

void advise_huge_pages(const Walk *walk, char *const *pointers);

#endif
