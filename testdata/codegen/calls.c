/* The other side of the calls in calls.ll, for the system's C compiler. */
#include <stdio.h>

struct big { long a, b, c; };
typedef int four __attribute__((vector_size(16)));

struct big ir_mixed(struct big, signed char, long, long, long, __int128, four, long double, long);
double ir_sum(int, ...);
__attribute__((ms_abi)) double ir_win64(int, double, int, float, long);

struct big c_mixed(struct big s, signed char c, long x, long y, long z, __int128 w, four v, long double l, long last) {
    printf("%ld %d %ld %ld %d %Lg %ld\n", s.c, c, x + y + z, (long)(w >> 64), v[3], l, last);
    s.a = 9;
    return s;
}

__attribute__((ms_abi)) double c_win64(int a, double b, int c, float d, long e) { return a + b * c + d * e; }

int main(void) {
    struct big s = ir_mixed((struct big){1, 2, 3}, -4, 1, 2, 3, (__int128)5 << 64, (four){0, 0, 0, 6}, 7.5L, 8);
    printf("%ld %ld\n", s.a, s.b);
    printf("%g\n", ir_sum(10, 1, .5, 2, .5, 3, .5, 4, .5, 5, .5, 6, .5, 7, .5, 8, .5, 9, .5, 10, .25));
    printf("%g\n", ir_win64(1, 2.5, 2, 0.5f, 8));
}
