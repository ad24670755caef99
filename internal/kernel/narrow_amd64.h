// The loops of narrow.multiply.
//
// CELLS(F, x) calls F(n, in, even, odd, x) for each cell: its number, a register
// for its input, and two vectors of float sums. MXFP4 alone uses both, for its
// even and its odd blocks. SI is the block of weights, and AX and BX are the
// offsets of an input's block and of its scale. R15 holds the fp4Tables.

#include "common_amd64.h"

#define FIND_INPUT(n, in, even, odd, x) MOVQ (n*Cell__size+Cell_In)(DI), in
#define CLEAR_SUMS(n, in, even, odd, x) VXORPS even, even, even; VXORPS odd, odd, odd
#define TO_EVEN(n, in, even, odd, ADD) ADD(in, even)
#define TO_ODD(n, in, even, odd, ADD) ADD(in, odd)

#define BLOCK(size, DECODE, CELLS, TO, ADD) \
	PREFETCH(size); \
	DECODE; \
	CELLS(TO, ADD); \
	ADDQ $(size), SI; \
	ADDQ $narrowInput__size, AX; \
	ADDQ $4, BX
#define ONE_SUM(size, DECODE, CELLS, ADD) BLOCK(size, DECODE, CELLS, TO_EVEN, ADD)
#define TWO_SUMS(size, DECODE, CELLS, ADD) BLOCK(size, DECODE, CELLS, TO_EVEN, ADD); BLOCK(size, DECODE, CELLS, TO_ODD, ADD)

// ROWS counts rows in CX and keeps the output's offset in R12. The last two arguments are labels.
#define ROWS(size, DECODE, SUMS, ADD, CELLS, row, block) \
	CELLS(FIND_INPUT, 0); \
row: \
	START_ROW(size); \
	CELLS(CLEAR_SUMS, 0); \
	XORL AX, AX; \
	MOVQ end-8(SP), BX; \
block: \
	SUMS(size, DECODE, CELLS, ADD); \
	CMPQ AX, end-8(SP); \
	JNE block; \
	CELLS(WRITE_OUTPUT, 0); \
	NEXT_ROW; \
	JGT row; \
	VZEROUPPER; \
	RET

#define MULTIPLY(size, DECODE, SUMS, ADD) \
	MOVQ cells_base+0(FP), DI; \
	MOVQ weights+24(FP), SI; \
	IMUL3Q $narrowInput__size, blocks+32(FP), AX; \
	MOVQ AX, end-8(SP); \
	MOVQ rows+40(FP), CX; \
	MOVQ outAt+48(FP), R12; \
	CMPQ cells_len+8(FP), $1; \
	JNE four; \
	ROWS(size, DECODE, SUMS, ADD, ONE, row1, block1); \
four: \
	ROWS(size, DECODE, SUMS, ADD, FOUR, row4, block4)
