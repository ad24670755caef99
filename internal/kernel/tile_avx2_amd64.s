#include "tile_amd64.h"

#define VECTOR 32
#define SCALE_STEP 4 // bytes of a tile's scales for each column
#define SPARE Y14
#define LOAD(a, b) VMOVDQA a, Y12; VMOVDQA b, Y13

#define ONE(F, x) F(0, R8, Y0, Y1, Y2, Y3, x)
#define THREE(F, x) ONE(F, x); F(1, R9, Y4, Y5, Y6, Y7, x); F(2, R10, Y8, Y9, Y10, Y11, x)

#define CLEAR_TOTALS(n, in, a, b, totalA, totalB, x) VPXOR totalA, totalA, totalA; VPXOR totalB, totalB, totalB
#define SET_PRODUCTS(n, in, a, b, totalA, totalB, at) VPBROADCASTD at(in)(AX*1), Y14; VPMADDUBSW Y14, Y12, a; VPMADDUBSW Y14, Y13, b
#define ADD_PRODUCTS(n, in, a, b, totalA, totalB, at) \
	VPBROADCASTD at(in)(AX*1), Y14; \
	VPMADDUBSW Y14, Y12, Y15; VPADDW Y15, a, a; \
	VPMADDUBSW Y14, Y13, Y15; VPADDW Y15, b, b
#define ADD_TERMS(n, in, a, b, totalA, totalB, at) \
	VPBROADCASTD at(in), Y14; \
	VPMADDWD Y14, Y12, Y15; VPADDD Y15, totalA, totalA; \
	VPMADDWD Y14, Y13, Y15; VPADDD Y15, totalB, totalB
#define ADD_SCALED(n, in, a, b, totalA, totalB, x) \
	VPMADDWD Y12, a, a; VPADDD a, totalA, totalA; \
	VPMADDWD Y13, b, b; VPADDD b, totalB, totalB

// Products add up in 16 bits for as long as they are sure to fit. Inputs are
// within ±127, so that is 32 columns of four bits, 16 of five, 8 of six and 4 of seven.
#define MORE8(CELLS, at) COLUMNS4(CELLS, ADD_PRODUCTS, at); COLUMNS4(CELLS, ADD_PRODUCTS, at+4)
#define RUN8(CELLS, at) COLUMNS4(CELLS, SET_PRODUCTS, at); COLUMNS4(CELLS, ADD_PRODUCTS, at+4)
#define RUN16(CELLS, at) RUN8(CELLS, at); MORE8(CELLS, at+8)

#define FOUR_BITS(CELLS) RUN16(CELLS, 0); MORE8(CELLS, 16); MORE8(CELLS, 24); APPLY_SCALE(CELLS, 0)
#define FIVE_BITS(CELLS) RUN16(CELLS, 0); APPLY_SCALE(CELLS, 0); RUN16(CELLS, 16); APPLY_SCALE(CELLS, 0)
#define SIX_BITS(CELLS) \
	RUN8(CELLS, 0); APPLY_SCALE(CELLS, 0); RUN8(CELLS, 8); APPLY_SCALE(CELLS, 0); \
	RUN8(CELLS, 16); APPLY_SCALE(CELLS, 1); RUN8(CELLS, 24); APPLY_SCALE(CELLS, 1)
#define RUN4(CELLS, at) COLUMNS4(CELLS, SET_PRODUCTS, at); APPLY_SCALE(CELLS, (at)/16)
#define SEVEN_BITS(CELLS) \
	RUN4(CELLS, 0); RUN4(CELLS, 4); RUN4(CELLS, 8); RUN4(CELLS, 12); \
	RUN4(CELLS, 16); RUN4(CELLS, 20); RUN4(CELLS, 24); RUN4(CELLS, 28)

#define TILE(COLUMNS32, RESULTS) \
	TILE_ARGUMENTS; \
	GROUPS(3, THREE, COLUMNS32, RESULTS, group3, columns3, keep3, done3); \
	GROUPS(1, ONE, COLUMNS32, RESULTS, group1, columns1, keep1, done1); \
	VZEROUPPER; \
	RET

TEXT ·tileQ4KAVX2(SB), NOSPLIT, $0-56
	TILE(FOUR_BITS, WITH_MINIMUMS)

TEXT ·tileQ5KAVX2(SB), NOSPLIT, $0-56
	TILE(FIVE_BITS, WITH_MINIMUMS)

TEXT ·tileQ6KAVX2(SB), NOSPLIT, $0-56
	TILE(SIX_BITS, WITHOUT_BIAS)

TEXT ·tileIQAVX2(SB), NOSPLIT, $0-56
	TILE(SEVEN_BITS, WITHOUT_BIAS)

// EIGHT_ROWS transposes 16 bytes of eight rows.
#define TWO_ROWS(row, x, y) VMOVDQA ((row)*unpacked__size)(SI), x; VINSERTI128 $1, ((row+4)*unpacked__size)(SI), y, y
#define EIGHT_ROWS(row, at) \
	TWO_ROWS(row, X0, Y0); TWO_ROWS(row+1, X1, Y1); TWO_ROWS(row+2, X2, Y2); TWO_ROWS(row+3, X3, Y3); \
	VPUNPCKLDQ Y1, Y0, Y4; VPUNPCKHDQ Y1, Y0, Y5; VPUNPCKLDQ Y3, Y2, Y6; VPUNPCKHDQ Y3, Y2, Y7; \
	VPUNPCKLQDQ Y6, Y4, Y0; VPUNPCKHQDQ Y6, Y4, Y1; VPUNPCKLQDQ Y7, Y5, Y2; VPUNPCKHQDQ Y7, Y5, Y3; \
	VMOVDQA Y0, (at)(DI); VMOVDQA Y1, (at+AT(4))(DI); VMOVDQA Y2, (at+AT(8))(DI); VMOVDQA Y3, (at+AT(12))(DI)

TEXT ·transposeAVX2(SB), NOSPLIT, $0-16
	MOVQ tile+0(FP), DI
	MOVQ rows+8(FP), SI
	MOVL $(unpacked_DMin/16+1), CX

fields:
	EIGHT_ROWS(0, 0)
	EIGHT_ROWS(8, VECTOR)
	ADDQ $16, SI
	ADDQ $AT(16), DI
	DECL CX
	JNZ  fields
	VZEROUPPER
	RET
