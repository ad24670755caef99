// Q4_K, Q5_K and Q6_K for AVX2. blocks.h has their layout, and wide_amd64.h the loops.
//
// A load of 32 bytes splits into two vectors of nibbles. Q5_K and Q6_K shift their high bits into place above
// those. The minimums need no quants: they multiply the input's sums of 32, and keep float sums of their own.

#include "wide_avx2_amd64.h"

#define yLow Y1      // the quants from low nibbles
#define yHigh Y2     // and from high ones
#define yTopBits Y3  // the bits above the nibbles, as stored
#define yTopMask Y9  // the place of those in a quant
#define xMinimums X6
#define xDMin X7

#define MULTIPLY(j, y) VPMADDUBSW (32*j)(rInput), y, y; SCALED(j, y)
#define STORE_QUANTS(j, y) VMOVDQU y, (32*j)(rOut)
#define NIBBLES(at) \
	VMOVDQU (at)(rWeights), yHigh; VPAND yNibbleMask, yHigh, yLow; VPSRLW $4, yHigh, yHigh; VPAND yNibbleMask, yHigh, yHigh
#define ADD_TOP_BITS(SHIFT, by, y) SHIFT $(by), yTopBits, Y7; VPAND yTopMask, Y7, Y7; VPOR Y7, y, y

#define SCALES_AND_MINIMUMS SCALES_THEN_MINIMUMS; VEXTRACTI128 $1, yScales, xMinimums; VINSERTI128 $1, xScales, yScales, yScales
#define STORE_WITH_MINIMUMS(DECODE) DECODE(STORE_QUANTS); STORE_SCALES; VMOVDQU xMinimums, unpacked_Terms(rOut); STORE_D_AND_DMIN

// MINIMUMS multiplies those by the input's sums, and D and DMin by the input's D and -D.
#define MINIMUMS \
	VPMADDWD wideInput_Sums32(rInput), xMinimums, xMinimums; \
	LOAD_D_AND_DMIN; VMOVQ wideInput_D(rInput), X7; VMULPS X7, xD, xD; \
	VPERMILPS $0x55, xD, xDMin
#define ADD_WITH_MINIMUMS \
	VCVTDQ2PS xMinimums, xMinimums; VFMADD231PS xMinimums, xDMin, xMinimumSums; \
	VCVTDQ2PS yProducts, yProducts; VBROADCASTSS xD, yD; VFMADD231PS yProducts, yD, ySums

#define SETUP_Q4K \
	SPLAT(0x0f0f0f0f, yNibbleMask); \
	VMOVDQU ·sixBits(SB), yPairs; VMOVDQU ·sixBits+32(SB), yMasks; VMOVDQU ·sixBits+64(SB), yFactors
#define FOURS(USE, j) NIBBLES(Q4K_NIBBLES+16*j); USE(j, yLow); USE((j+1), yHigh)
#define DECODE_Q4K(USE) SCALES_AND_MINIMUMS; FOURS(USE, 0); FOURS(USE, 2); FOURS(USE, 4); FOURS(USE, 6)
#define PRODUCTS_Q4K LANES(DECODE_Q4K, MULTIPLY); MINIMUMS; ADD_WITH_MINIMUMS
#define FINISH_Q4K SUM_LANES; SUM4(xMinimumSums, X0); VADDSS xMinimumSums, xSums, xSums
DOT(·dotQ4KAVX2, 0, SETUP_Q4K, Q4K_SIZE, LINES3, PRODUCTS_Q4K, FINISH_Q4K)
UNPACK(·unpackQ4KAVX2, 0, SETUP_Q4K, Q4K_SIZE, LINES3, STORE_WITH_MINIMUMS(DECODE_Q4K))

// ggml keeps one float sum of the minimums for Q5_K, where it has four for Q4_K.
#define SETUP_Q5K SETUP_Q4K; SPLAT(0x10101010, yTopMask)
#define FIVES(USE, j, SHIFT, first, second) \
	NIBBLES(Q5K_NIBBLES+16*j); \
	ADD_TOP_BITS(SHIFT, first, yLow); USE(j, yLow); \
	ADD_TOP_BITS(SHIFT, second, yHigh); USE((j+1), yHigh)
#define DECODE_Q5K(USE) \
	SCALES_AND_MINIMUMS; \
	VMOVDQU Q5K_HIGH(rWeights), yTopBits; \
	FIVES(USE, 0, VPSLLW, 4, 3); FIVES(USE, 2, VPSLLW, 2, 1); \
	FIVES(USE, 4, VPSRLW, 0, 1); FIVES(USE, 6, VPSRLW, 2, 3)
#define PRODUCTS_Q5K LANES(DECODE_Q5K, MULTIPLY); MINIMUMS; SUM_INTEGERS(xMinimums, X1); ADD_WITH_MINIMUMS
#define FINISH_Q5K SUM_LANES; VADDSS xMinimumSums, xSums, xSums
DOT(·dotQ5KAVX2, 0, SETUP_Q5K, Q5K_SIZE, LINES3, PRODUCTS_Q5K, FINISH_Q5K)
UNPACK(·unpackQ5KAVX2, 0, SETUP_Q5K, Q5K_SIZE, LINES3, STORE_WITH_MINIMUMS(DECODE_Q5K))

#define yScalesInOrder Y6
#define xEvenThenOdd X12
#define SETUP_Q6K SPLAT(0x0f0f0f0f, yNibbleMask); SPLAT(0x30303030, yTopMask); VMOVDQU ·evenThenOdd(SB), xEvenThenOdd
#define SIXES(USE, j) \
	VMOVDQU (Q6K_HIGH+8*j)(rWeights), yTopBits; \
	NIBBLES(16*j); \
	ADD_TOP_BITS(VPSLLW, 4, yLow); USE(j, yLow); \
	VPAND yTopMask, yTopBits, Y7; VPOR Y7, yHigh, yHigh; USE((j+2), yHigh); \
	NIBBLES(16*j+32); \
	ADD_TOP_BITS(VPSLLW, 2, yLow); USE((j+1), yLow); \
	ADD_TOP_BITS(VPSRLW, 2, yHigh); USE((j+3), yHigh)
#define DECODE_Q6K(USE) \
	VMOVDQU Q6K_SCALES(rWeights), xScales; VPMOVSXBW xScales, yScalesInOrder; \
	VPSHUFB xEvenThenOdd, xScales, xScales; VPMOVSXBW xScales, yScales; \
	SIXES(USE, 0); SIXES(USE, 4)
DOT(·dotQ6KAVX2, 0, SETUP_Q6K, Q6K_SIZE, LINES4, PRODUCTS_Q6K(yScalesInOrder), SUM_LANES)
UNPACK(·unpackQ6KAVX2, 0, SETUP_Q6K, Q6K_SIZE, LINES4, STORE_Q6K)
