/* A host program that starts once and runs many cases: floor, for float32.
 *
 *     cc examples/list_program.c -o list_program -lm
 *     npuref test floor --dtype fp32 -- ./list_program {list}
 */
#include <libgen.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

/* Ascend C's CPU debugger forks for each core. A child that exits would write a buffer again, or rewind a file. */
static FILE *open_unbuffered(const char *path, const char *mode) {
    FILE *file = fopen(path, mode);
    if (file) setvbuf(file, NULL, _IONBF, 0);
    return file;
}

int main(int argc, char **argv) {
    FILE *list = argc == 2 ? open_unbuffered(argv[1], "r") : NULL;
    if (!list || chdir(dirname(argv[1])) != 0) return 2; /* the list's paths start from its own folder */

    /* Start your device here. */

    char name[256], dtype[256], shape[256], input[256], output[256];
    if (fscanf(list, "%*[^\n]") == EOF) return 2; /* the first line names the columns */
    while (fscanf(list, "%255s %255s %255s %255s %255s", name, dtype, shape, input, output) == 5) {
        FILE *in = open_unbuffered(input, "rb"), *out = open_unbuffered(output, "wb");
        if (!in || !out) return 2;
        float tile[4096];
        for (size_t count; (count = fread(tile, sizeof *tile, 4096, in)) > 0;) {
            for (size_t i = 0; i < count; i++) tile[i] = floorf(tile[i]);
            fwrite(tile, sizeof *tile, count, out);
        }
        fclose(in);
        if (fclose(out) != 0) return 2; /* before the next case, so that a crash is blamed on the right one */
    }
    return 0;
}
