// The loops around the decoders of the types with blocks of 256 weights.
//
// A type's DECODE(USE) macro reads the block at SI. It leaves the scales in Y4,
// and calls USE(j, v) with the unsigned quants of each vector's worth of weights.
// dot multiplies them and unpack stores them.

#include "common_amd64.h"

// DOT is the body of wide.dot. PRODUCTS leaves in Y0 the integers of ggml's
// eight lanes, and in X5 the block's scale times the input's. FINISH completes
// the row's sum in X14. X15 is for the minimums, and DX is the input's block.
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
	VCVTDQ2PS Y0, Y0; \
	VBROADCASTSS X5, Y5; \
	VFMADD231PS Y0, Y5, Y14; \
	ADDQ $(size), SI; \
	ADDQ $wideInput__size, DX; \
	DECQ CX; \
	JNZ block; \
	SUM8(Y14, X14, X0); \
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

// HALF converts the half-precision number at offset at into X5.
#define HALF(at) VPBROADCASTW (at)(SI), X5; VCVTPH2PS X5, X5

// BLOCK_SCALE is the float part of PRODUCTS for a type with no minimums.
#define BLOCK_SCALE(at) HALF(at); VMULSS wideInput_D(DX), X5, X5

// Q4_K and Q5_K start with two halves, for the scales and for the minimums, and
// three words A, B and C with eight of each in six bits. SIX_BITS leaves the
// sixteen bytes in X4. Their low four bits are in A, C, B and C>>4, and their
// high two in A, A>>2, B and B>>2. It needs 0x0f in X13.
#define SIX_BITS_SETUP SPLAT(0x30303030, X12); VMOVDQU ·sixBitShifts(SB), X10; VMOVDQU ·sixBitShifts+16(SB), X11
#define SIX_BITS \
	VPSHUFD $0xed, (SI), X4; VPSRLVD X10, X4, X4; VPAND X13, X4, X4; \
	VPSHUFD $0xa5, (SI), X5; VPSRLVD X11, X5, X5; VPAND X12, X5, X5; \
	VPOR X5, X4, X4

#define BOTH_HALVES VMOVD (SI), X5; VCVTPH2PS X5, X5

// MINIMUMS takes the eight minimums in X6. It leaves their products with the
// input's sums in four lanes of X6, the scale of those in X7, and the block's in X5.
#define MINIMUMS \
	VPMADDWD wideInput_Sums32(DX), X6, X6; \
	BOTH_HALVES; \
	VMOVQ wideInput_D(DX), X7; VMULPS X7, X5, X5; \
	VPERMILPS $0x55, X5, X7

// ggml keeps four float sums of the minimums for Q4_K, and one for Q5_K.
#define MINIMUMS_Q4K MINIMUMS; VCVTDQ2PS X6, X6; VFMADD231PS X6, X7, X15
#define FINISH_Q4K SUM4(X15, X0); VADDSS X15, X14, X14
#define MINIMUMS_Q5K \
	MINIMUMS; \
	VPSHUFD $0x4e, X6, X1; VPADDD X1, X6, X6; \
	VPSHUFD $0xb1, X6, X1; VPADDD X1, X6, X6; \
	VCVTDQ2PS X6, X6; VFMADD231SS X6, X7, X15
#define FINISH_Q5K VADDSS X15, X14, X14

// UNBIAS_Q6K takes 32 off every quant, by the sixteen scales in y. ggml takes
// each 32 weights' share from one lane, which shows in the rounding.
#define UNBIAS_Q6K(y) VPMADDWD wideInput_Sums16(DX), y, y; VPSLLD $5, y, y; VPSUBD y, Y0, Y0

// STORE_TERMS stores -scale<<shift for the sixteen scales in y.
#define STORE_TERMS(shift, y) \
	VPXOR X1, X1, X1; VPSUBW y, Y1, Y1; VPSLLW $(shift), Y1, Y1; \
	VMOVDQU Y1, unpacked_Terms(DI)
