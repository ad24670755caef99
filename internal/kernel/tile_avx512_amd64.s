#include "tile_amd64.h"

#define VECTOR 64
#define SCALE_STEP 8 // bytes of a tile's scales for each column
#define SPARE Z26
#define LOAD(a, b) VMOVDQA64 a, Z24; VMOVDQA64 b, Z25

#define ONE(F, x) F(0, R8, Z0, Z1, Z2, Z3, x)
#define TWO(F, x) ONE(F, x); F(1, R9, Z4, Z5, Z6, Z7, x)
#define SIX(F, x) \
	TWO(F, x); F(2, R10, Z8, Z9, Z10, Z11, x); F(3, R11, Z12, Z13, Z14, Z15, x); \
	F(4, R12, Z16, Z17, Z18, Z19, x); F(5, R13, Z20, Z21, Z22, Z23, x)

#define CLEAR_TOTALS(n, in, a, b, totalA, totalB, x) VPXORD totalA, totalA, totalA; VPXORD totalB, totalB, totalB
#define CLEAR_PRODUCTS(n, in, a, b, totalA, totalB, x) VPXORD a, a, a; VPXORD b, b, b
#define ADD_PRODUCTS(n, in, a, b, totalA, totalB, at) VPBROADCASTD at(in)(AX*1), Z26; VPDPBUSD Z26, Z24, a; VPDPBUSD Z26, Z25, b
#define ADD_TERMS(n, in, a, b, totalA, totalB, at) VPBROADCASTD at(in), Z26; VPDPWSSD Z26, Z24, totalA; VPDPWSSD Z26, Z25, totalB
#define ADD_SCALED(n, in, a, b, totalA, totalB, x) \
	VPMULLD Z24, a, a; VPADDD a, totalA, totalA; \
	VPMULLD Z25, b, b; VPADDD b, totalB, totalB

#define COLUMNS16(CELLS, at) \
	COLUMNS4(CELLS, ADD_PRODUCTS, at); COLUMNS4(CELLS, ADD_PRODUCTS, at+4); \
	COLUMNS4(CELLS, ADD_PRODUCTS, at+8); COLUMNS4(CELLS, ADD_PRODUCTS, at+12)
#define ONE_SCALE(CELLS) CELLS(CLEAR_PRODUCTS, 0); COLUMNS16(CELLS, 0); COLUMNS16(CELLS, 16); APPLY_SCALE(CELLS, 0)
#define TWO_SCALES(CELLS) \
	CELLS(CLEAR_PRODUCTS, 0); COLUMNS16(CELLS, 0); APPLY_SCALE(CELLS, 0); \
	CELLS(CLEAR_PRODUCTS, 0); COLUMNS16(CELLS, 16); APPLY_SCALE(CELLS, 1)

#define TILE(COLUMNS32, RESULTS) \
	TILE_ARGUMENTS; \
	GROUPS(6, SIX, COLUMNS32, RESULTS, group6, columns6, keep6, done6); \
	GROUPS(2, TWO, COLUMNS32, RESULTS, group2, columns2, keep2, done2); \
	GROUPS(1, ONE, COLUMNS32, RESULTS, group1, columns1, keep1, done1); \
	VZEROUPPER; \
	RET

TEXT ·tileMinimumsAVX512(SB), NOSPLIT, $0-56
	TILE(ONE_SCALE, WITH_MINIMUMS)

TEXT ·tileBiasedAVX512(SB), NOSPLIT, $0-56
	TILE(TWO_SCALES, WITHOUT_BIAS)

// FOUR_ROWS loads 64 bytes of four rows, and transposes each 16 bytes of them.
#define FOUR_ROWS(row, a, b, c, d) \
	VMOVDQA64 (row*unpacked__size)(SI), a; VMOVDQA64 ((row+1)*unpacked__size)(SI), b; \
	VMOVDQA64 ((row+2)*unpacked__size)(SI), c; VMOVDQA64 ((row+3)*unpacked__size)(SI), d; \
	VPUNPCKLDQ b, a, Z16; VPUNPCKHDQ b, a, Z17; VPUNPCKLDQ d, c, Z18; VPUNPCKHDQ d, c, Z19; \
	VPUNPCKLQDQ Z18, Z16, a; VPUNPCKHQDQ Z18, Z16, b; VPUNPCKLQDQ Z19, Z17, c; VPUNPCKHQDQ Z19, Z17, d

// FOUR_FIELDS transposes the 16-byte quarters of four vectors, and stores them.
#define FOUR_FIELDS(at, a, b, c, d) \
	VSHUFI32X4 $0x88, b, a, Z16; VSHUFI32X4 $0xdd, b, a, Z17; VSHUFI32X4 $0x88, d, c, Z18; VSHUFI32X4 $0xdd, d, c, Z19; \
	VSHUFI32X4 $0x88, Z18, Z16, a; VSHUFI32X4 $0x88, Z19, Z17, b; VSHUFI32X4 $0xdd, Z18, Z16, c; VSHUFI32X4 $0xdd, Z19, Z17, d; \
	VMOVDQA64 a, (at)(DI); VMOVDQA64 b, (at+AT(16))(DI); VMOVDQA64 c, (at+AT(32))(DI); VMOVDQA64 d, (at+AT(48))(DI)

#define SIXTEEN_ROWS(row, at) \
	FOUR_ROWS(row, Z0, Z1, Z2, Z3); FOUR_ROWS((row+4), Z4, Z5, Z6, Z7); \
	FOUR_ROWS((row+8), Z8, Z9, Z10, Z11); FOUR_ROWS((row+12), Z12, Z13, Z14, Z15); \
	FOUR_FIELDS(at, Z0, Z4, Z8, Z12); FOUR_FIELDS(at+AT(4), Z1, Z5, Z9, Z13); \
	FOUR_FIELDS(at+AT(8), Z2, Z6, Z10, Z14); FOUR_FIELDS(at+AT(12), Z3, Z7, Z11, Z15)

TEXT ·transposeAVX512(SB), NOSPLIT, $0-16
	MOVQ tile+0(FP), DI
	MOVQ rows+8(FP), SI
	MOVL $(unpacked__size/VECTOR), CX

fields:
	SIXTEEN_ROWS(0, 0)
	SIXTEEN_ROWS(16, VECTOR)
	ADDQ $VECTOR, SI
	ADDQ $AT(VECTOR), DI
	DECL CX
	JNZ  fields
	VZEROUPPER
	RET
