// The stated speed baseline: the exact per-record arithmetic with nothing around it
// (no parsing, keys, windows or output), vectorised, on one core.
//   cc -O3 -march=native -ffp-contract=fast bare_loop.c -o bare_loop -lm && ./bare_loop
// Prints nanoseconds of CPU time per record. compare.py builds it and measures beside it.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// A vector that is wider than the machine's would be kept in memory, and make the loop many times slower.
#if defined(__AVX512F__)
enum { LANES = 8 };
#elif defined(__AVX__)
enum { LANES = 4 };
#else
enum { LANES = 2 };
#endif
enum { WINDOW = 1024, ORDER = 8, RECORDS = 100000 };
enum { TARGET = ORDER, ONES, COLUMNS }; // the design's columns: lags, target, intercept
typedef double vec __attribute__((vector_size(8 * LANES), aligned(8)));
typedef long ivec __attribute__((vector_size(8 * LANES), aligned(8)));
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16") for
#define AT(p) (*(vec *)(p))

// exp(x) for -700 < x <= 0, to about 1e-13.
INLINE vec vexp(vec x) {
  static const double c[] = {1. / 362880, 1. / 40320, 1. / 5040, 1. / 720, 1. / 120,
                             1. / 24,     1. / 6,     .5,        1,        1};
  vec rounded = x * M_LOG2E + 0x1.8p52, r = x - (rounded - 0x1.8p52) * M_LN2;
  vec p = (vec){0} + 1. / 3628800;
  UNROLLED(int k = 0; k < 10; k++) p = p * r + c[k];
  return (vec)((ivec)p + ((ivec)rounded << 52));
}

INLINE double total(vec v) {
  UNROLLED(int half = LANES / 2; half > 0; half /= 2) UNROLLED(int i = 0; i < half; i++) v[i] += v[i + half];
  return v[0];
}

// Rows from..to of the weighted Gram matrix: few enough to stay in registers.
INLINE void gram(const double *y, const double *w, int from, int to, double g[][COLUMNS]) {
  vec sum[COLUMNS][COLUMNS];
  UNROLLED(int a = from; a < to; a++) UNROLLED(int b = a; b < COLUMNS; b++) sum[a][b] = (vec){0};
  for (int i = 0; i < WINDOW; i += LANES) {
    vec column[COLUMNS];
    UNROLLED(int b = from; b < ONES; b++) column[b] = AT(y + i + b);
    UNROLLED(int a = from; a < to; a++) {
      vec weighted = AT(w + i);
      if (a < ONES) weighted *= column[a];
      UNROLLED(int b = a; b < ONES; b++) sum[a][b] += weighted * column[b];
      sum[a][ONES] += weighted;
    }
  }
  UNROLLED(int a = from; a < to; a++) UNROLLED(int b = a; b < COLUMNS; b++)
    g[a][b] = g[b][a] = total(sum[a][b]);
}

// The value that follows y[WINDOW + ORDER - 1], by local least squares with bandwidth 1.
static double forecast(const double *y) {
  static double w[WINDOW] __attribute__((aligned(64)));
  const double *query = y + WINDOW;
  for (int i = 0; i < WINDOW; i += LANES) {
    vec d2 = {0};
    UNROLLED(int k = 0; k < ORDER; k++) {
      vec d = AT(y + i + k) - query[k];
      d2 += d * d;
    }
    AT(w + i) = vexp(d2 * -.5);
  }
  double g[COLUMNS][COLUMNS], l[ORDER + 1][ORDER + 1], u[ORDER + 1], v[ORDER + 1], f = 0;
  if (LANES == 8) {
    gram(y, w, 0, 2, g), gram(y, w, 2, 5, g), gram(y, w, 5, COLUMNS, g);
  } else { // There are half as many registers.
    UNROLLED(int row = 0; row < 4; row++) gram(y, w, row, row + 1, g);
    gram(y, w, 4, 6, g), gram(y, w, 6, COLUMNS, g);
  }
  UNROLLED(int j = 0; j <= ORDER; j++) { // Cholesky, with both forward solves
    int cj = j < ORDER ? j : ONES;
    double d = g[cj][cj];
    u[j] = g[cj][TARGET], v[j] = j < ORDER ? query[j] : 1;
    for (int k = 0; k < j; k++) d -= l[j][k] * l[j][k], u[j] -= l[j][k] * u[k], v[j] -= l[j][k] * v[k];
    d = 1 / sqrt(d), u[j] *= d, v[j] *= d, f += u[j] * v[j];
    for (int i = j + 1; i <= ORDER; i++) {
      double s = g[i < ORDER ? i : ONES][cj];
      for (int k = 0; k < j; k++) s -= l[i][k] * l[j][k];
      l[i][j] = s * d;
    }
  }
  return f;
}

// The log density of y[WINDOW] under the window before it, with bandwidth 0.25.
static double density(const double *y) {
  vec sum = {0};
  for (int i = 0; i < WINDOW; i += LANES) {
    vec d = AT(y + i) - y[WINDOW];
    sum += vexp(d * d * -8.);
  }
  return log(total(sum) / (WINDOW * .25 * sqrt(2 * M_PI)));
}

static void measure(const char *name, double (*estimate)(const double *), const double *y) {
  clock_t start = clock();
  double sum = 0;
  for (int i = 0; i < RECORDS; i++) sum += estimate(y + i);
  printf("%s %.0f ns (checksum %.9f)\n", name, 1e9 * (clock() - start) / CLOCKS_PER_SEC / RECORDS, sum);
}

int main(void) {
  static double y[RECORDS + WINDOW + COLUMNS];
  for (long i = 0; i < RECORDS + WINDOW + COLUMNS; i++) y[i] = sin(i * .13) + .3 * (i * i % 1009 / 1009. - .5);
  measure("forecast", forecast, y);
  measure("density", density, y);
}
