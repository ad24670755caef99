// wide.dot for Q4_K and Q5_K with AVX-512. Their scales and minimums are so much
// of the work that it pays to do two rows at once, one in each half of a vector.
// The second is BX bytes after the first; an odd last row is its own second.
//
// Z14 has ggml's eight sums of products for each row. The minimums keep to each
// row's second 16 bytes, in Z4 beside the scales and in Z15 as four sums.

#include "wide_avx512_amd64.h"

#define SETUP \
	SIX_BITS_SETUP; \
	SPLAT(0x0f0f0f0f, Z13); MOVQ $HIGH_NIBBLE, AX; VPBROADCASTQ AX, Z24; SPLAT(0x80000000, Z25); \
	VMOVDQU ·halvesOfPair(SB), Y9; \
	VPBROADCASTW ·pickWord(SB), Z16; VPBROADCASTW ·pickWord+32(SB), Z17; \
	VPBROADCASTW ·pickWord+64(SB), Z18; VPBROADCASTW ·pickWord+96(SB), Z19; \
	VPBROADCASTW ·pickWord+128(SB), Z20; VPBROADCASTW ·pickWord+160(SB), Z21; \
	VPBROADCASTW ·pickWord+192(SB), Z22; VPBROADCASTW ·pickWord+224(SB), Z23; \
	MOVL $0xff00, AX; KMOVW AX, K2; \
	MOVL $0xf0f0, AX; KMOVW AX, K3

#define BOTH_ROWS(at, y, z) VMOVDQU (at)(SI), y; VINSERTI64X4 $1, (at)(SI)(BX*1), z, z

// WEIGHTS32 multiplies the j-th 32 weights by the input and their scale.
#define WEIGHTS32(j, pick, z, INTO, total) \
	VBROADCASTI64X4 (32*j)(DX), Z7; VPMADDUBSW Z7, z, z; \
	VPSHUFB pick, Z6, Z7; INTO Z7, z, total
#define WEIGHTS64(at, FIFTH_BIT, j, pickLow, pickHigh, INTO) \
	BOTH_ROWS(at+16*j, Y2, Z2); \
	VPANDQ Z13, Z2, Z3; FIFTH_BIT(j, Z3); WEIGHTS32(j, pickLow, Z3, INTO, Z0); \
	VGF2P8AFFINEQB $0, Z24, Z2, Z2; FIFTH_BIT((j+1), Z2); WEIGHTS32((j+1), pickHigh, Z2, INTO, Z1)

// BLOCK adds a block whose nibbles start at offset at. GATHER may add up the minimums' four products in Z4.
#define BLOCK(at, FIFTH_BIT, GATHER) \
	VBROADCASTI32X4 (SI), Z5; VBROADCASTI32X4 (SI)(BX*1), K2, Z5; \
	SIX_BITS(Z5, Z10, Z11, Z12, Z4); VSHUFI32X4 $0xa0, Z4, Z4, Z6; \
	VPERMW Z5, Z9, Z5; VCVTPH2PS Y5, Z5; VMULPS.BCST wideInput_D(DX), Z5, Z5; VXORPS Z25, Z5, K3, Z5; \
	VBROADCASTI32X4 wideInput_Sums32(DX), Z7; VPMADDWD Z7, Z4, Z4; GATHER; \
	VCVTDQ2PS Z4, Z4; VFMADD231PS Z4, Z5, Z15; \
	WEIGHTS64(at, FIFTH_BIT, 0, Z16, Z17, VPMADDWD); WEIGHTS64(at, FIFTH_BIT, 2, Z18, Z19, VPDPWSSD); \
	WEIGHTS64(at, FIFTH_BIT, 4, Z20, Z21, VPDPWSSD); WEIGHTS64(at, FIFTH_BIT, 6, Z22, Z23, VPDPWSSD); \
	VPADDD Z1, Z0, Z0; VCVTDQ2PS Z0, Z0; \
	VSHUFF32X4 $0xa0, Z5, Z5, Z5; VFMADD231PS Z0, Z5, Z14

// PAIRS is DOT for two rows. R9 runs ahead through the rows in memory's own order.
// FINISH leaves each row's result at the start of its second 16 bytes of Z14.
#define PAIRS(size, PRODUCTS, FINISH) \
	MOVQ out+0(FP), DI; \
	MOVQ weights+8(FP), SI; \
	MOVQ rows+32(FP), R8; \
pair: \
	MOVQ in+16(FP), DX; \
	MOVQ blocks+24(FP), CX; \
	IMUL3Q $(size), CX, BX; \
	LEAQ AHEAD(SI)(BX*1), R9; \
	XORL AX, AX; CMPQ R8, $1; CMOVQEQ AX, BX; SETNE AX; \
	VXORPS X14, X14, X14; \
	VXORPS X15, X15, X15; \
block: \
	PRODUCTS; \
	ADDQ $(2*size), R9; \
	ADDQ $(size), SI; \
	ADDQ $wideInput__size, DX; \
	DECQ CX; \
	JNZ block; \
	VSHUFF32X4 $0xb1, Z14, Z14, Z0; VADDPS Z0, Z14, Z14; \
	FINISH; \
	VEXTRACTF32X4 $3, Z14, X0; VMOVSS X0, (DI)(AX*4); \
	VEXTRACTF128 $1, Y14, X0; VMOVSS X0, (DI); \
	ADDQ BX, SI; \
	ADDQ $8, DI; \
	SUBQ $2, R8; \
	JGT pair; \
	VZEROUPPER; \
	RET

#define NO_FIFTH_BIT(j, z)
#define KEEP_FOUR
#define PRODUCTS_Q4K LINES2(PREFETCHT0, 0, R9); LINES3(PREFETCHT0, 128, R9); BLOCK(16, NO_FIFTH_BIT, KEEP_FOUR)
#define FINISH_Q4K VMOVAPS Z15, K3, Z14; SUM_FOURS(Z14, Z0); VSHUFF32X4 $0xb1, Z14, Z14, Z0; VADDPS Z0, Z14, Z14

TEXT ·dotQ4KAVX512(SB), NOSPLIT, $0-48
	SETUP
	PAIRS(144, PRODUCTS_Q4K, FINISH_Q4K)

// ggml keeps one float sum of the minimums for Q5_K, where it has four for Q4_K.
#define FIFTH_BIT_Q5K(j, z) VGF2P8AFFINEQB.BCST $0, ·fifthBits+(8*j)(SB), Z8, Z7; VPORQ Z7, z, z
#define ADD_FOUR VPSHUFD $0x4e, Z4, Z7; VPADDD Z7, Z4, Z4; VPSHUFD $0xb1, Z4, Z7; VPADDD Z7, Z4, Z4
#define PRODUCTS_Q5K \
	LINES3(PREFETCHT0, 0, R9); LINES3(PREFETCHT0, 192, R9); \
	BOTH_ROWS(16, Y8, Z8); BLOCK(48, FIFTH_BIT_Q5K, ADD_FOUR)
#define FINISH_Q5K SUM_FOURS(Z14, Z0); VADDPS Z15, Z14, Z14

TEXT ·dotQ5KAVX512(SB), NOSPLIT, $0-48
	SETUP
	PAIRS(176, PRODUCTS_Q5K, FINISH_Q5K)
