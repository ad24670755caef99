// The IQ2 and IQ3 types for AVX2. blocks.h has their layout, and wide_amd64.h the loops.
//
// A decoder first works out the block's scales, and puts on the stack any signs and indices that are not stored
// ready for use. Then it fetches each 32 weights' points from the grid one by one: gathers are slow on many CPUs.

#include "wide_avx2_amd64.h"

#define SIGNS 0    // on the stack, 32 bytes
#define INDICES 32 // and a word for each point

#define rIndex AX
#define xMagnitudes X1
#define yMagnitudes Y1
#define ySigns Y6 // for USE, a byte with each weight's sign
#define ySignBytes Y10
#define ySignBit Y11
#define ySignCarry Y12
#define yBias Y15

#define SETUP \
	MOVQ grid+40(FP), rGrid; \
	VMOVDQU ·signBytes(SB), ySignBytes; VPBROADCASTQ ·signBits(SB), ySignBit; VPBROADCASTQ ·signBits+8(SB), ySignCarry; \
	SPLAT(0x0f0f0f0f, yNibbleMask)
#define SETUP_STORE SPLAT(0x40404040, yBias)
#define MULTIPLY_SIGNED(j, y) VMOVDQU (32*j)(rInput), Y7; VPSIGNB ySigns, Y7, Y7; VPMADDUBSW Y7, y, y; SCALED(j, y)
#define STORE_SIGNED(j, y) VPSIGNB ySigns, y, y; VPADDB yBias, y, y; VMOVDQU y, (32*j)(rOut)

// EIGHTS and FOURS fetch vector j's points of eight or four magnitudes. INDEX(j, i) loads rIndex for the i-th.
#define EIGHT(INDEX, j, i) \
	INDEX(j, i); VPBROADCASTQ grid_Plain(rGrid)(rIndex*8), Y2; VPBLENDD $(3<<(2*i)), Y2, yMagnitudes, yMagnitudes
#define EIGHTS(INDEX, j) \
	INDEX(j, 0); VMOVQ grid_Plain(rGrid)(rIndex*8), xMagnitudes; \
	EIGHT(INDEX, j, 1); EIGHT(INDEX, j, 2); EIGHT(INDEX, j, 3)
#define FOUR(INDEX, j, i) \
	INDEX(j, i); VPBROADCASTD grid_Plain(rGrid)(rIndex*4), Y2; VPBLENDD $(1<<i), Y2, yMagnitudes, yMagnitudes
#define FOURS(INDEX, j) \
	INDEX(j, 0); VMOVD grid_Plain(rGrid)(rIndex*4), xMagnitudes; \
	FOUR(INDEX, j, 1); FOUR(INDEX, j, 2); FOUR(INDEX, j, 3); FOUR(INDEX, j, 4); \
	FOUR(INDEX, j, 5); FOUR(INDEX, j, 6); FOUR(INDEX, j, 7)

// WEIGHTS goes through a block whose sign bits are the 32 bytes at offset at of p.
#define WEIGHTS32(USE, POINTS, INDEX, at, p, j) \
	POINTS(INDEX, j); \
	VPBROADCASTD (at+4*j)(p), ySigns; VPSHUFB ySignBytes, ySigns, ySigns; \
	VPAND ySignBit, ySigns, ySigns; VPADDB ySignCarry, ySigns, ySigns; \
	USE(j, yMagnitudes)
#define WEIGHTS64(USE, POINTS, INDEX, at, p, j) WEIGHTS32(USE, POINTS, INDEX, at, p, j); WEIGHTS32(USE, POINTS, INDEX, at, p, (j+1))
#define WEIGHTS(USE, POINTS, INDEX, at, p) \
	WEIGHTS64(USE, POINTS, INDEX, at, p, 0); WEIGHTS64(USE, POINTS, INDEX, at, p, 2); \
	WEIGHTS64(USE, POINTS, INDEX, at, p, 4); WEIGHTS64(USE, POINTS, INDEX, at, p, 6)

// Each scale is 2s+1. EIGHT_SCALES takes s from the 32-bit lanes of yScales, and SIXTEEN_SCALES from the nibbles at offset at.
#define ODD_SCALES VPCMPEQW Y7, Y7, Y7; VPADDW yScales, yScales, yScales; VPSUBW Y7, yScales, yScales
#define EIGHT_SCALES VPACKUSDW yScales, yScales, yScales; VPERMQ $ACAC, yScales, yScales; ODD_SCALES
#define SIXTEEN_SCALES(at) \
	VPBROADCASTQ at(rWeights), yScales; VPSRLVQ ·nibbleShifts(SB), yScales, yScales; VPAND yNibbleMask, yScales, yScales; \
	VPXOR X7, X7, X7; VPUNPCKLBW Y7, yScales, yScales; ODD_SCALES

// EIGHTH_SIGNS completes the seven signs in each byte of ySigns, and puts them on the stack.
#define EIGHTH_SIGNS \
	VPSRLW $4, ySigns, Y7; VPXOR ySigns, Y7, Y7; VPAND yNibbleMask, Y7, Y7; \
	VBROADCASTI128 ·oddNibbles(SB), Y2; VPSHUFB Y7, Y2, Y7; VPOR Y7, ySigns, ySigns; \
	VMOVDQU ySigns, SIGNS(SP)

// SIGNS_AND_SCALES takes in each lane of ySigns four times seven signs under a scale, and gives each seven a byte.
#define yTwoSevens Y8
#define yUpperSeven Y9
#define SETUP_XXS SETUP; SPLAT(0x3fff3fff, yTwoSevens); SPLAT(0x3f803f80, yUpperSeven)
#define SIGNS_AND_SCALES \
	VPSRLD $28, ySigns, yScales; EIGHT_SCALES; \
	VPSLLD $2, ySigns, Y7; VPBLENDW $0xaa, Y7, ySigns, ySigns; VPAND yTwoSevens, ySigns, ySigns; \
	VPAND yUpperSeven, ySigns, Y7; VPADDW Y7, ySigns, ySigns; \
	EIGHTH_SIGNS

#define INDEX_XXS(j, i) MOVBLZX (IQ_INDICES+8*j+i)(rWeights), rIndex
#define DECODE_IQ2XXS(USE) \
	VMOVDQU IQ_INDICES(rWeights), Y6; VSHUFPS $BDBD, (IQ_INDICES+32)(rWeights), Y6, Y6; VPERMQ $ACBD, Y6, ySigns; \
	SIGNS_AND_SCALES; WEIGHTS(USE, EIGHTS, INDEX_XXS, SIGNS, SP)
IQ_KERNELS(·dotIQ2XXSAVX2, ·unpackIQ2XXSAVX2, 32, SETUP_XXS, IQ2XXS_SIZE, DECODE_IQ2XXS)

#define DECODE_IQ3XXS(USE) VMOVDQU IQ3XXS_SIGNS(rWeights), ySigns; SIGNS_AND_SCALES; WEIGHTS(USE, FOURS, INDEX_XXS, SIGNS, SP)
IQ_KERNELS(·dotIQ3XXSAVX2, ·unpackIQ3XXSAVX2, 32, SETUP_XXS, IQ3XXS_SIZE, DECODE_IQ3XXS)

#define INDEX_IQ2XS(j, i) MOVWLZX (IQ_INDICES+8*j+2*i)(rWeights), rIndex; ANDL $511, rIndex
#define DECODE_IQ2XS(USE) \
	SIXTEEN_SCALES(IQ2XS_SCALES); \
	VMOVDQU IQ_INDICES(rWeights), Y6; VPSRLW $9, Y6, Y6; VMOVDQU (IQ_INDICES+32)(rWeights), Y7; VPSRLW $9, Y7, Y7; \
	VPACKUSWB Y7, Y6, Y6; VPERMQ $ACBD, Y6, ySigns; EIGHTH_SIGNS; \
	WEIGHTS(USE, EIGHTS, INDEX_IQ2XS, SIGNS, SP)
IQ_KERNELS(·dotIQ2XSAVX2, ·unpackIQ2XSAVX2, 32, SETUP, IQ2XS_SIZE, DECODE_IQ2XS)

// STAGE puts on the stack the n-th sixteen indices, each with the high bits that yHighMask selects from its word of y.
#define yHighMask Y8
#define yOwnBits Y9 // finds each word's own among the high bits
#define STAGE(n, y) VPAND yHighMask, y, y; VPMOVZXBW (IQ_INDICES+16*n)(rWeights), Y7; VPOR Y7, y, y; VMOVDQU y, (INDICES+32*n)(SP)

#define SETUP_IQ2S SETUP; SPLAT(0x03000300, yHighMask); MOVQ $0x0004001000400100, AX; VMOVQ AX, X9; VPBROADCASTQ X9, yOwnBits
#define TEN_BITS(n) \
	VPBROADCASTD (IQ2S_HIGH+4*n)(rWeights), Y6; VPSHUFB ySignBytes, Y6, Y6; VPSRLW $8, Y6, Y6; VPMULLW yOwnBits, Y6, Y6; STAGE(n, Y6)
#define INDEX_IQ2S(j, i) MOVWLZX (INDICES+8*j+2*i)(SP), rIndex
#define DECODE_IQ2S(USE) \
	SIXTEEN_SCALES(IQ2S_SCALES); TEN_BITS(0); TEN_BITS(1); \
	WEIGHTS(USE, EIGHTS, INDEX_IQ2S, IQ2S_SIGNS, rWeights)
IQ_KERNELS(·dotIQ2SAVX2, ·unpackIQ2SAVX2, 96, SETUP_IQ2S, IQ2S_SIZE, DECODE_IQ2S)

#define SETUP_IQ3S SETUP; SPLAT(0x01000100, yHighMask); VMOVDQU ·everyBit(SB), yOwnBits
#define NINE_BITS(n) VPBROADCASTW (IQ3S_HIGH+2*n)(rWeights), Y6; VPAND yOwnBits, Y6, Y6; VPCMPEQW yOwnBits, Y6, Y6; STAGE(n, Y6)
#define INDEX_IQ3S(j, i) MOVWLZX (INDICES+16*j+2*i)(SP), rIndex
#define DECODE_IQ3S(USE) \
	VPBROADCASTD IQ3S_SCALES(rWeights), yScales; VPSRLVD ·everyNibble(SB), yScales, yScales; \
	VPSLLD $28, yScales, yScales; VPSRLD $28, yScales, yScales; EIGHT_SCALES; \
	NINE_BITS(0); NINE_BITS(1); NINE_BITS(2); NINE_BITS(3); \
	WEIGHTS(USE, FOURS, INDEX_IQ3S, IQ3S_SIGNS, rWeights)
IQ_KERNELS(·dotIQ3SAVX2, ·unpackIQ3SAVX2, 160, SETUP_IQ3S, IQ3S_SIZE, DECODE_IQ3S)
