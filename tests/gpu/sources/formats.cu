// Conversions, return values and long strings.
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#include "say.cuh"

enum { FORMAT_SIZE = 128, VALUES = 8 };

template <typename T> struct Sample {
    char format[FORMAT_SIZE];
    T values[VALUES];
};

template <typename T> __global__ void print_sample(Sample<T> sample)
{
    const T *v = sample.values;
    char format[FORMAT_SIZE];
    memcpy(format, sample.format, sizeof format);
    int result = printf(format, v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]);
    printf("returned %d\n", result);
}

// One launch for each mix of flags, width and precision.
template <typename T> static void sweep(const char *size, const char *letters, Sample<T> sample)
{
    static const char *const modifiers[] = {"",   "-12", "+",  " ",    "#",      "012",
                                            ".0", "#.0", ".3", "+.17", "-#24.5", "+020.9"};
    for (const char *letter = letters; *letter; letter++) {
        for (const char *modifier : modifiers) {
            char *end = sample.format;
            for (int i = 0; i < VALUES; i++)
                end += snprintf(end, FORMAT_SIZE / VALUES, "%%%s%s%c|", modifier, size, *letter);
            print_sample<<<1, 1>>>(sample);
        }
    }
}

__device__ char global_text[] = "global";

__global__ void print_others(const char *null)
{
    __shared__ char shared_text[8];
    char local_text[8];
    memcpy(shared_text, "shared", 7);
    memcpy(local_text, "local", 6);
    int results[] = {
        printf("no arguments, 100%%\n"),
        printf("%s %s %s %s\n", global_text, shared_text, local_text, null),
        printf("[%10s] [%-10s] [%.3s] [%s]\n", global_text, global_text, global_text, ""),
        printf("[%c] [%3c] [%-3c] [%c]\n", 'a', 'b', 'c', 0),
        printf("%p %p %20p\n", (void *)0x1234abcd, null, (void *)1),
        printf("[%*d] [%*d]\n", 6, 42, -6, 42),
        printf("%d %f %hd %lld %c %g\n", 1, 2.5F, (short)-3, 4LL << 40, '5', 6e-7),
        printf(null),
    };
    for (int result : results)
        printf("returned %d\n", result);
}

static void documented(char **)
{
    const Sample<int> ints = {"", {0, 1, -1, 42, 70000, -32769, INT_MAX, INT_MIN}};
    const Sample<long long> longs = {"", {0, 1, -1, 42, 1LL << 32, -70000, LLONG_MAX, LLONG_MIN}};
    sweep("", "diouxX", ints);
    sweep("h", "diouxX", ints);
    sweep("l", "diouxX", longs);
    sweep("ll", "diouxX", longs);
    sweep<double>("", "eEfgGaA",
                  {"", {0, -0.0, 0.5, 2.5, -1.0 / 3, 999999.5, 1e-5, 123456789.125}});
    sweep<double>("", "eEfgGaA", {"", {NAN, INFINITY, -INFINITY, 1e300, 5e-324, 1e15, 0.1, 9.995}});
    print_others<<<1, 1>>>(NULL);
    finish();
}

#define TEN(n) n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7, n + 8, n + 9
#define TEN_CONVERSIONS "%d %d %d %d %d %d %d %d %d %d "

__global__ void print_garbled(int *untouched)
{
    printf("%hhd %hhu\n", 200, 257);
    printf("%zu %jd %td\n", (size_t)1 << 40, (intmax_t)-5000000000, (ptrdiff_t)-7);
    printf("%.*f %.*s %*.*f\n", 2, 3.14159, 3, "abcdef", 7, 1, 2.25);
    printf(TEN_CONVERSIONS TEN_CONVERSIONS TEN_CONVERSIONS TEN_CONVERSIONS "end\n", TEN(0), TEN(10),
           TEN(20), TEN(30));
    printf("before%n after %d\n", untouched, 9);
    printf("untouched %d\n", *(volatile int *)untouched);
}

static void garbled(char **)
{
    print_garbled<<<1, 1>>>(mapped_integers(1));
    finish();
}

__global__ void print_string(const char *text)
{
    printf("<%s> %zu\n", text, sizeof(int));
}

// string LENGTH
static void string(char **arguments)
{
    size_t length = number(arguments[0]);
    char *text;
    CHECK(cudaMalloc(&text, length + 1));
    CHECK(cudaMemset(text, 'x', length));
    CHECK(cudaMemset(text + length, 0, 1));
    print_string<<<1, 1>>>(text);
    finish();
}

int main(int, char **argv)
{
    return run_scenario(argv,
                        {{"documented", documented}, {"garbled", garbled}, {"string", string}});
}
