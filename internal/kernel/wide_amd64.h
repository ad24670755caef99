// The loops around the decoders of the types with blocks of 256 weights.
//
// A type's DECODE(USE) macro reads the block at SI. It leaves the scales in Y4,
// and calls USE(j, v) with the unsigned quants of each vector's worth of weights.
// dot multiplies them and unpack stores them.

#include "common_amd64.h"

// DOT is the body of wide.dot. PRODUCTS adds a block's to the float sums, which
// are ggml's eight lanes in Y14, and any minimums in X15. FINISH
// leaves the row's result in X14. DX is the input's block.
#define DOT(size, LINES, PRODUCTS, FINISH) \
	MOVQ out+0(FP), DI; \
	MOVQ weights+8(FP), SI; \
	MOVQ rows+32(FP), R8; \
row: \
	MOVQ in+16(FP), DX; \
	MOVQ blocks+24(FP), CX; \
	VXORPS X14, X14, X14; \
	VXORPS X15, X15, X15; \
block: \
	LINES(PREFETCHT0, AHEAD, SI); \
	PRODUCTS; \
	ADDQ $(size), SI; \
	ADDQ $wideInput__size, DX; \
	DECQ CX; \
	JNZ block; \
	FINISH; \
	VMOVSS X14, (DI); \
	ADDQ $4, DI; \
	DECQ R8; \
	JNZ row; \
	VZEROUPPER; \
	RET

// UNPACK is the body of wide.unpack. STORE fills the unpacked block at DI.
#define UNPACK(size, LINES, STORE) \
	MOVQ out+0(FP), DI; \
	MOVQ weights+8(FP), SI; \
	MOVQ rows+24(FP), R8; \
	MOVQ ahead+32(FP), DX; \
row: \
	LINES(PREFETCHT1, 0, DX); \
	STORE; \
	ADDQ $(size), DX; \
	ADDQ stride+16(FP), SI; \
	ADDQ $unpacked__size, DI; \
	DECQ R8; \
	JNZ row; \
	VZEROUPPER; \
	RET

// HALF fills Y5 with the half-precision number at offset at.
#define HALF(at) VPBROADCASTW (at)(SI), X5; VCVTPH2PS X5, Y5

// ADD_LANES adds the integers in Y0 to the sums, under the block's scale at offset at.
#define ADD_LANES(at) \
	HALF(at); VBROADCASTSS wideInput_D(DX), Y7; VMULPS Y7, Y5, Y5; \
	VCVTDQ2PS Y0, Y0; VFMADD231PS Y0, Y5, Y14
#define SUM_LANES SUM8(Y14, X14, X0)

// Q4_K and Q5_K start with two halves, for the scales and for the minimums, and
// twelve bytes with eight of each in six bits. SIX_BITS makes those words: it
// pairs the bytes that hold a number's bits, masks them, and multiplies them into place.
#define SIX_BITS(from, pairs, masks, factors, to) \
	VPSHUFB pairs, from, to; VANDPS masks, to, to; VPMADDUBSW factors, to, to; VPSRLW $4, to, to
#define STORE_HALVES VMOVD (SI), X5; VCVTPH2PS X5, X5; VMOVQ X5, unpacked_D(DI)

// UNBIAS_Q6K takes 32 off every quant, by the sixteen scales in y. ggml takes
// each 32 weights' share from one lane, which shows in the rounding.
#define UNBIAS_Q6K(y) VPMADDWD wideInput_Sums16(DX), y, y; VPSLLD $5, y, y; VPSUBD y, Y0, Y0

// STORE_BIASED stores what goes with quants that are 1<<shift too large. Y4 has the sixteen scales, and X5 the block's.
#define STORE_BIASED(shift) \
	VPXOR X1, X1, X1; VPSUBW Y4, Y1, Y1; VPSLLW $(shift), Y1, Y1; \
	VMOVDQU Y1, unpacked_Terms(DI); \
	VMOVSS X5, unpacked_D(DI)
