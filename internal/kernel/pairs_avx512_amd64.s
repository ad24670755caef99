// wide.dot for Q4_K and Q5_K with AVX-512. Their scales and minimums are so much of the work that it pays to
// do two rows at once, one in each half of a vector. An odd last row is its own second.
//
// A row's half of zSums is ggml's eight float sums. Whatever concerns the minimums keeps
// to the second 16 bytes of the half, beside the scales or D in the first.

#include "wide_avx512_amd64.h"

#define rSecond BX       // the second row's distance from the first
#define rHasSecond AX    // 1 or 0
#define rNext R9         // prefetches the rows in memory's own order
#define zHighProducts Z1 // zProducts has those of the low nibbles
#define zD Z5            // D and DMin, times the input's D and -D
#define zOnlyScales Z6   // zScales, with the scales again in place of the minimums
#define zPickHalves Z9
#define zSums Z14
#define zMinimumSums Z15
#define zPickHigh Z24
#define zSignBit Z25
#define kSecondRow K2
#define kMinimums K3

// EACH64 calls F for each 64 weights, with the shuffles that pick their two scales, and
// the instruction that applies those: the first one starts the products, and the others add.
#define EACH64(F, at, TOP) \
	F(0, Z16, Z17, VPMADDWD, at, TOP); F(2, Z18, Z19, VPDPWSSD, at, TOP); \
	F(4, Z20, Z21, VPDPWSSD, at, TOP); F(6, Z22, Z23, VPDPWSSD, at, TOP)
#define LOAD_PICKS(j, pickLow, pickHigh, INTO, at, TOP) \
	VPBROADCASTW ·pickWord+(32*j)(SB), pickLow; VPBROADCASTW ·pickWord+(32*j+32)(SB), pickHigh
#define SETUP \
	SETUP_SIX_BITS; SPLAT(0x0f0f0f0f, zNibbleMask); SPLAT64(HIGH_NIBBLE, zPickHigh); SPLAT(0x80000000, zSignBit); \
	VMOVDQU ·halvesOfPair(SB), Y9; /* zPickHalves */ \
	EACH64(LOAD_PICKS, 0, 0); \
	MOVL $0xff00, AX; KMOVW AX, kSecondRow; \
	MOVL $0xf0f0, AX; KMOVW AX, kMinimums

#define BOTH_ROWS(at, y, z) VMOVDQU (at)(rWeights), y; VINSERTI64X4 $1, (at)(rWeights)(rSecond*1), z, z

// WEIGHTS32 multiplies the j-th 32 weights by the input and their scale.
#define WEIGHTS32(j, pick, z, INTO, products) \
	VBROADCASTI64X4 (32*j)(rInput), Z7; VPMADDUBSW Z7, z, z; \
	VPSHUFB pick, zOnlyScales, Z7; INTO Z7, z, products
#define WEIGHTS64(j, pickLow, pickHigh, INTO, at, TOP) \
	BOTH_ROWS(at+16*j, Y2, Z2); \
	VPANDQ zNibbleMask, Z2, Z3; TOP(j, Z3); WEIGHTS32(j, pickLow, Z3, INTO, zProducts); \
	VGF2P8AFFINEQB $0, zPickHigh, Z2, Z2; TOP((j+1), Z2); WEIGHTS32((j+1), pickHigh, Z2, INTO, zHighProducts)

// BLOCK adds a block whose nibbles start at offset at. TOP may add fifth bits, and GATHER add up the minimums' products.
#define BLOCK(at, TOP, GATHER) \
	VBROADCASTI32X4 (rWeights), Z5; VBROADCASTI32X4 (rWeights)(rSecond*1), kSecondRow, Z5; \
	SIX_BITS(Z5, zPairs, zMasks, zFactors, zScales); VSHUFI32X4 $AACC, zScales, zScales, zOnlyScales; \
	VPERMW Z5, zPickHalves, zD; VCVTPH2PS yD, zD; VMULPS.BCST wideInput_D(rInput), zD, zD; VXORPS zSignBit, zD, kMinimums, zD; \
	VBROADCASTI32X4 wideInput_Sums32(rInput), Z7; VPMADDWD Z7, zScales, zScales; GATHER; \
	VCVTDQ2PS zScales, zScales; VFMADD231PS zScales, zD, zMinimumSums; \
	EACH64(WEIGHTS64, at, TOP); \
	VPADDD zHighProducts, zProducts, zProducts; VCVTDQ2PS zProducts, zProducts; \
	VSHUFF32X4 $AACC, zD, zD, zD; VFMADD231PS zProducts, zD, zSums

// PAIRS is DOT for two rows. FINISH leaves each row's result at the start of its second 16 bytes of zSums.
#define PAIRS(name, size, PRODUCTS, FINISH) \
TEXT name(SB), NOSPLIT, $0-48; \
	SETUP; \
	MOVQ out+0(FP), rOut; \
	MOVQ weights+8(FP), rWeights; \
	MOVQ rows+32(FP), rRows; \
pair: \
	MOVQ in+16(FP), rInput; \
	MOVQ blocks+24(FP), rBlocks; \
	IMUL3Q $(size), rBlocks, rSecond; \
	LEAQ AHEAD(rWeights)(rSecond*1), rNext; \
	XORL rHasSecond, rHasSecond; CMPQ rRows, $1; CMOVQEQ rHasSecond, rSecond; SETNE rHasSecond; \
	VXORPS xSums, xSums, xSums; \
	VXORPS xMinimumSums, xMinimumSums, xMinimumSums; \
block: \
	PRODUCTS; \
	ADDQ $(2*size), rNext; \
	ADDQ $(size), rWeights; \
	ADDQ $wideInput__size, rInput; \
	DECQ rBlocks; \
	JNZ block; \
	SUM_QUARTERS(zSums, Z0); \
	FINISH; \
	VEXTRACTF32X4 $3, zSums, X0; VMOVSS X0, (rOut)(rHasSecond*4); \
	VEXTRACTF128 $1, ySums, X0; VMOVSS X0, (rOut); \
	ADDQ rSecond, rWeights; \
	ADDQ $8, rOut; \
	SUBQ $2, rRows; \
	JGT pair; \
	VZEROUPPER; \
	RET

#define NO_FIFTH_BIT(j, z)
#define KEEP_FOUR
#define PRODUCTS_Q4K LINES2(PREFETCHT0, 0, rNext); LINES3(PREFETCHT0, 128, rNext); BLOCK(Q4K_NIBBLES, NO_FIFTH_BIT, KEEP_FOUR)
#define FINISH_Q4K VMOVAPS zMinimumSums, kMinimums, zSums; SUM_FOURS(zSums, Z0); SUM_QUARTERS(zSums, Z0)
PAIRS(·dotQ4KAVX512, Q4K_SIZE, PRODUCTS_Q4K, FINISH_Q4K)

// ggml keeps one float sum of the minimums for Q5_K, where it has four for Q4_K.
#define zFifthBits Z8
#define FIFTH_BIT(j, z) VGF2P8AFFINEQB.BCST $0, ·fifthBits+(8*j)(SB), zFifthBits, Z7; VPORQ Z7, z, z
#define PRODUCTS_Q5K \
	LINES3(PREFETCHT0, 0, rNext); LINES3(PREFETCHT0, 192, rNext); \
	BOTH_ROWS(Q5K_HIGH, Y8, zFifthBits); BLOCK(Q5K_NIBBLES, FIFTH_BIT, SUM_INTEGERS(zScales, Z7))
#define FINISH_Q5K SUM_FOURS(zSums, Z0); VADDPS zMinimumSums, zSums, zSums
PAIRS(·dotQ5KAVX512, Q5K_SIZE, PRODUCTS_Q5K, FINISH_Q5K)
