/* Packs and unpacks text with zlib or Zstandard, as many times as the argument says. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 1 << 17 };
static unsigned char text[SIZE + 32], packed[2 * SIZE], unpacked[SIZE];

#ifdef ZSTD
#include "zstd.h"
static size_t there_and_back(void) {
  size_t length = 0;
  for (int level = 1; level <= 4; level++) {
    length = ZSTD_compress(packed, sizeof packed, text, SIZE, level);
    ZSTD_decompress(unpacked, SIZE, packed, length);
  }
  return length;
}
#else
#include "zlib.h"
static size_t there_and_back(void) {
  uLongf length = sizeof packed, size = SIZE;
  compress(packed, &length, text, SIZE);
  uncompress(unpacked, &size, packed, length);
  return length;
}
#endif

int main(int argc, char **argv) {
  unsigned state = 1;
  for (int at = 0; at < SIZE;) {
    state = state * 69069 + 1;
    at += sprintf((char *)text + at, "word%x ", (state >> 24) * (state >> 29));
  }
  size_t total = 0;
  for (int round = atoi(argv[1]); round > 0; round--) total += there_and_back();
  printf("%zu\n", total);
  return memcmp(text, unpacked, SIZE) != 0;
}
