/* Runs linked kernels that arrive on standard input, and writes their outputs to standard output.
   It needs only the C library, so it can be built for another processor and run under qemu. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define MAX_WORDS 256

/* After it come the image, the numbers, the size of each operand, and the inputs' bytes. */
typedef struct {
    int64_t image_bytes, loop, prologue; /* two offsets in the image; -1 for no prologue */
    int64_t count, number_count, input_count, output_count;
} Job;

/* These three are as in the launcher's plan.h. The budget never runs out, so nothing polls. */
typedef struct {
    int64_t budget;
    void *poll;
} Watch;
typedef int32_t (*Prologue)(const uint64_t *numbers, uint64_t *uniforms, Watch *watch);
typedef void (*Loop)(char *const *pointers, int64_t count, const uint64_t *uniforms, Watch *watch);

static void require(int condition, const char *failure) {
    if (condition) return;
    fprintf(stderr, "%s\n", failure);
    exit(1);
}

static void receive(void *place, size_t bytes) {
    require(fread(place, 1, bytes, stdin) == bytes, "the job is cut short");
}

static char *receive_image(size_t bytes) {
    char *image = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(image != MAP_FAILED, "no memory for the code");
    receive(image, bytes);
    __builtin___clear_cache(image, image + bytes);
    require(mprotect(image, bytes, PROT_READ | PROT_EXEC) == 0, "the code may not run");
    return image;
}

static void run(const Job *job) {
    uint64_t numbers[MAX_WORDS], uniforms[MAX_WORDS], sizes[MAX_WORDS];
    char *pointers[MAX_WORDS];
    int64_t operand_count = job->input_count + job->output_count;
    char *image = receive_image(job->image_bytes);
    receive(numbers, job->number_count * sizeof *numbers);
    receive(sizes, operand_count * sizeof *sizes);
    for (int i = 0; i < operand_count; i++) {
        require((pointers[i] = calloc(1, sizes[i])) != NULL, "no memory for an operand");
        if (i < job->input_count) receive(pointers[i], sizes[i]);
    }
    Watch watch = {INT64_MAX, NULL};
    if (job->prologue >= 0)
        require(!((Prologue)(image + job->prologue))(numbers, uniforms, &watch), "a check failed");
    ((Loop)(image + job->loop))(pointers, job->count, uniforms, &watch);
    for (int i = 0; i < operand_count; i++) {
        if (i >= job->input_count) fwrite(pointers[i], 1, sizes[i], stdout);
        free(pointers[i]);
    }
    fflush(stdout);
    munmap(image, job->image_bytes);
}

int main(void) {
    Job job;
    while (fread(&job, sizeof job, 1, stdin) == 1) run(&job);
    return 0;
}
