/* Faulting a new array in 4 KiB at a time takes several times as long as a simple kernel. NumPy
   asks for huge pages when it allocates; PyTorch does not. The advice covers only memory that the
   launch is about to fill, so it makes the process no larger. */
#include "huge_pages.h"

#include <sys/mman.h>

#define HUGE_PAGE_BYTES (2 << 20)
/* From this size on, at least one whole huge page lies inside an output. */
#define LARGE_OUTPUT_BYTES (2 * HUGE_PAGE_BYTES)
#define MAX_ITEMSIZE 16

static void advise_if_untouched(uintptr_t start, uintptr_t end) {
    start += -start % HUGE_PAGE_BYTES;
    end -= end % HUGE_PAGE_BYTES;
    unsigned char resident;
    if (mincore((void *)(end - HUGE_PAGE_BYTES), 1, &resident) == 0 && !(resident & 1))
        madvise((void *)start, end - start, MADV_HUGEPAGE);
}

void advise_huge_pages(const Walk *walk, char *const *pointers) {
    if (walk->size < LARGE_OUTPUT_BYTES / MAX_ITEMSIZE) return;
    for (int i = walk->input_count; i < walk->operand_count; i++) {
        const Operand *output = &walk->operands[i];
        uintptr_t start = (uintptr_t)pointers[i], end = start + output->itemsize;
        for (int axis = 0; axis < walk->axis_count; axis++) {
            int64_t reach = (walk->shape[axis] - 1) * output->strides[axis];
            *(reach < 0 ? &start : &end) += reach;
        }
        int64_t bytes = walk->size * output->itemsize;
        if (output->route != REDUCED && bytes >= LARGE_OUTPUT_BYTES && end - start == (size_t)bytes)
            advise_if_untouched(start, end);
    }
}
