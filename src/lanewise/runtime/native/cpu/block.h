/* Runs the generated loop over one block of a walk. */
#ifndef LANEWISE_BLOCK_H
#define LANEWISE_BLOCK_H

#include "walk.h"

/* One call of a walk. All its threads share this. */
typedef struct {
    const Walk *walk;
    Loop loop;
    char *const *pointers;
    const uint64_t *uniforms;
    bool in_place; /* an output may be an input, so no element can be computed twice */
} CpuRun;

/* One thread's place in a launch. */
typedef struct {
    const CpuRun *launch;
    char *workspace;
    Watch *watch;
    int64_t start[MAX_AXES], extent[MAX_AXES];
    bool same_extent; /* as the block before, whose inputs are still in the buffers */
} Block;

bool runs_in_place(const Walk *walk, char *const *pointers);

void open_block(Block *block, const CpuRun *launch, char *workspace, Watch *watch);

/* Moves to the block with these indices among the grid's kept and reduced axes. */
void locate_block(Block *block, int64_t kept, int64_t reduced);

/* The operand's first element in the block. */
static inline char *block_origin(const Block *block, int operand) {
    const Walk *walk = block->launch->walk;
    int64_t offset = 0;
    for (int axis = 0; axis < walk->axis_count; axis++)
        offset += block->start[axis] * walk->operands[operand].strides[axis];
    return block->launch->pointers[operand] + offset;
}

/* For each operand, its origin in the block before, which its buffer was filled from. */
char **block_origins(const Block *block);

/* Copies an operand's part of the block into its buffer, or out of it. */
void stage_input(const Block *block, const Operand *operand, const char *origin);
void unstage_output(const Block *block, const Operand *operand, char *origin);

/* Returns false if the launch has been interrupted. */
bool compute_block(Block *block);

/* The whole of a walk that is a single run. */
void compute_single_run(const CpuRun *launch, char *workspace, Watch *watch);

#endif
