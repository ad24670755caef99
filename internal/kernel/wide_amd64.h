// The loops of wide.dot and wide.unpack, for the types with blocks of 256 weights.
//
// All that a type has of its own is a decoder. DECODE(USE) reads the block at rWeights, fills yScales with
// words, and calls USE with the number and the unsigned quants of each vector's worth of weights.
// dot passes a USE that multiplies them by the input's quants and their scales, and adds that to eight lanes of
// integers. After each block those go, times both blocks' D, into eight float sums. unpack passes one that stores them.

#include "common_amd64.h"

#define rOut DI
#define rWeights SI // the block
#define rInput DX   // dot: the wideInput that meets the block
#define rAhead DX   // unpack: what to prefetch
#define rBlocks CX  // left in the row
#define rRows R8    // left

#define xProducts X0 // the block's integers
#define yProducts Y0
#define xScales X4
#define yScales Y4
#define xD X5
#define yD Y5
#define xSums X14 // the row's floats
#define ySums Y14
#define xMinimumSums X15

// DOT defines a wide.dot, with frame bytes of stack, for blocks of size bytes. SETUP loads constants, and LINES
// prefetches a block's worth. PRODUCTS adds a block to the sums, and FINISH leaves the row's result first in xSums.
#define DOT(name, frame, SETUP, size, LINES, PRODUCTS, FINISH) \
TEXT name(SB), NOSPLIT, $frame-48; \
	SETUP; \
	MOVQ out+0(FP), rOut; \
	MOVQ weights+8(FP), rWeights; \
	MOVQ rows+32(FP), rRows; \
row: \
	MOVQ in+16(FP), rInput; \
	MOVQ blocks+24(FP), rBlocks; \
	VXORPS xSums, xSums, xSums; \
	VXORPS xMinimumSums, xMinimumSums, xMinimumSums; \
block: \
	LINES(PREFETCHT0, AHEAD, rWeights); \
	PRODUCTS; \
	ADDQ $(size), rWeights; \
	ADDQ $wideInput__size, rInput; \
	DECQ rBlocks; \
	JNZ block; \
	FINISH; \
	VMOVSS xSums, (rOut); \
	ADDQ $4, rOut; \
	DECQ rRows; \
	JNZ row; \
	VZEROUPPER; \
	RET

// UNPACK defines a wide.unpack. STORE fills the unpacked block at rOut.
#define UNPACK(name, frame, SETUP, size, LINES, STORE) \
TEXT name(SB), NOSPLIT, $frame-48; \
	SETUP; \
	MOVQ out+0(FP), rOut; \
	MOVQ weights+8(FP), rWeights; \
	MOVQ rows+24(FP), rRows; \
	MOVQ ahead+32(FP), rAhead; \
row: \
	LINES(PREFETCHT1, 0, rAhead); \
	STORE; \
	ADDQ $(size), rAhead; \
	ADDQ stride+16(FP), rWeights; \
	ADDQ $unpacked__size, rOut; \
	DECQ rRows; \
	JNZ row; \
	VZEROUPPER; \
	RET

// ADD_LANES adds the products to the sums, under the block's D at offset at and the input's.
#define LOAD_D(at) VPBROADCASTW (at)(rWeights), xD; VCVTPH2PS xD, yD
#define ADD_LANES(at) \
	LOAD_D(at); VBROADCASTSS wideInput_D(rInput), Y7; VMULPS Y7, yD, yD; \
	VCVTDQ2PS yProducts, yProducts; VFMADD231PS yProducts, yD, ySums
#define SUM_LANES SUM8(ySums, xSums, X0)

// STORE_BIASED stores the terms and D that go with quants that are 1<<shift too large.
#define STORE_BIASED(shift) \
	VPXOR X1, X1, X1; VPSUBW yScales, Y1, Y1; VPSLLW $(shift), Y1, Y1; \
	VMOVDQU Y1, unpacked_Terms(rOut); \
	VMOVSS xD, unpacked_D(rOut)

// SIX_BITS makes words of the scales and minimums of Q4_K and Q5_K: it pairs the bytes that hold a
// number's bits, masks them, and multiplies them into place. Its three operands are the rows of ·sixBits.
#define yPairs Y10
#define yMasks Y11
#define yFactors Y12
#define SIX_BITS(from, pairs, masks, factors, to) \
	VPSHUFB pairs, from, to; VANDPS masks, to, to; VPMADDUBSW factors, to, to; VPSRLW $4, to, to
#define SCALES_THEN_MINIMUMS VBROADCASTI128 (rWeights), yScales; SIX_BITS(yScales, yPairs, yMasks, yFactors, yScales)
#define LOAD_D_AND_DMIN VMOVD (rWeights), xD; VCVTPH2PS xD, xD
#define STORE_D_AND_DMIN LOAD_D_AND_DMIN; VMOVQ xD, unpacked_D(rOut)

// Q6_K's dot takes 32 off every quant, by the sixteen scales in y. ggml takes
// each 32 weights' share from one lane, which shows in the rounding.
#define UNBIAS_Q6K(y) VPMADDWD wideInput_Sums16(rInput), y, y; VPSLLD $5, y, y; VPSUBD y, yProducts, yProducts
#define PRODUCTS_Q6K(y) LANES(DECODE_Q6K, MULTIPLY); UNBIAS_Q6K(y); ADD_LANES(Q6K_D)
#define STORE_Q6K DECODE_Q6K(STORE_QUANTS); STORE_SCALES; LOAD_D(Q6K_D); STORE_BIASED(5)

// IQ_KERNELS defines both functions of an IQ type. Its decoder gives USE magnitudes, and the signs apart.
// MULTIPLY_SIGNED moves those to the input, and STORE_SIGNED adds 64 to the signed weights.
#define rGrid BX
#define TIMES_UNIT(x) VMULSS grid_Unit(rGrid), x, x
#define IQ_KERNELS(dot, unpack, frame, SETUP, size, DECODE) \
	DOT(dot, frame, SETUP, size, LINES2, LANES(DECODE, MULTIPLY_SIGNED); ADD_LANES(0), SUM_LANES; TIMES_UNIT(xSums)); \
	UNPACK(unpack, frame, SETUP; SETUP_STORE, size, LINES2, STORE_IQ(DECODE))
#define STORE_IQ(DECODE) DECODE(STORE_SIGNED); STORE_SCALES; LOAD_D(0); TIMES_UNIT(xD); STORE_BIASED(6)
