// What the AVX2 decoders share. A vector is 32 weights. Word j of each half
// of Y4 is the scale of that half of vector j.

#include "wide_amd64.h"

#define SCALED(j, y) VPSHUFB ·pickWord+(32*j)(SB), Y4, Y7; VPMADDWD Y7, y, y; VPADDD y, Y0, Y0
#define LANES(DECODE, USE) VPXOR X0, X0, X0; DECODE(USE)

// STORE_SCALES puts Y4 in the order of the weights, and stores each scale twice.
#define STORE_SCALES \
	VPERMQ $0xd8, Y4, Y4; VPSHUFB ·interleaveWords(SB), Y4, Y4; \
	VPUNPCKLWD Y4, Y4, Y1; VPUNPCKHWD Y4, Y4, Y2; \
	VMOVDQU X1, unpacked_Scales(DI); VMOVDQU X2, (unpacked_Scales+16)(DI); \
	VEXTRACTI128 $1, Y1, (unpacked_Scales+32)(DI); VEXTRACTI128 $1, Y2, (unpacked_Scales+48)(DI)
