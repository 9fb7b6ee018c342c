/* A first program: counts the ways to place queens, as many times as the argument says. */
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 9 };
static int columns[SIDE];

static int is_safe(int row, int column) {
  for (int above = 0; above < row; above++) {
    int distance = columns[above] - column;
    if (distance == 0 || distance == row - above || distance == above - row) return 0;
  }
  return 1;
}

static int place(int row) {
  if (row == SIDE) return 1;
  int ways = 0;
  for (int column = 0; column < SIDE; column++) {
    if (!is_safe(row, column)) continue;
    columns[row] = column;
    ways += place(row + 1);
  }
  return ways;
}

int main(int argc, char **argv) {
  int ways = 0;
  for (int round = atoi(argv[1]); round > 0; round--) ways += place(0);
  printf("%d\n", ways);
  return 0;
}
