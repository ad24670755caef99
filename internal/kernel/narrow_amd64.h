// The loops of narrow.multiply, for the types with blocks of 32 weights.
//
// A type's DECODE puts a block's unsigned quants in vQuants and its scale in vD. Then ADD multiplies those by the
// input of one cell, or of four in turn, into eight lanes of integers, and adds these, times both scales, to the cell's
// eight float sums. MXFP4 has eight for its even blocks and eight for its odd ones. A row ends by adding up the sums.
//
// CELLS(F, x) is ONE or FOUR. It calls F(n, in, even, odd, x) with each cell's number, input and sums.

#include "common_amd64.h"

#define rCells DI
#define rWeights SI // the block
#define rQuantsAt AX // the offset of an input's narrowInput
#define rScaleAt BX  // and of its scale
#define rRows CX     // left
#define rOutAt R12   // the row's offset in an output
#define rFP4 R15     // the fp4Tables
#define vQuants EITHER(Y8, Z8)
#define vD EITHER(Y9, Z9)
#define vFP4Values EITHER(Y14, Z14)
#define QUANTS_END end-8(SP) // where an input's scales start

#define FIND_INPUT(n, in, even, odd, x) MOVQ (n*Cell__size+Cell_In)(rCells), in
#define CLEAR_SUMS(n, in, even, odd, x) VXORPS even, even, even; VXORPS odd, odd, odd
#define TO_EVEN(n, in, even, odd, ADD) ADD(in, even)
#define TO_ODD(n, in, even, odd, ADD) ADD(in, odd)

#define BLOCK(size, DECODE, CELLS, TO, ADD) \
	PREFETCH(size); \
	DECODE; \
	CELLS(TO, ADD); \
	ADDQ $(size), rWeights; \
	ADDQ $narrowInput__size, rQuantsAt; \
	ADDQ $4, rScaleAt
#define ONE_SUM(size, DECODE, CELLS, ADD) BLOCK(size, DECODE, CELLS, TO_EVEN, ADD)
#define TWO_SUMS(size, DECODE, CELLS, ADD) BLOCK(size, DECODE, CELLS, TO_EVEN, ADD); BLOCK(size, DECODE, CELLS, TO_ODD, ADD)

// ROWS takes the cells through all rows. The last two arguments are labels.
#define ROWS(size, DECODE, SUMS, ADD, CELLS, row, block) \
	CELLS(FIND_INPUT, 0); \
row: \
	START_ROW(size); \
	CELLS(CLEAR_SUMS, 0); \
	XORL rQuantsAt, rQuantsAt; \
	MOVQ QUANTS_END, rScaleAt; \
block: \
	SUMS(size, DECODE, CELLS, ADD); \
	CMPQ rQuantsAt, QUANTS_END; \
	JNE block; \
	CELLS(WRITE_OUTPUT, 0); \
	NEXT_ROW; \
	JGT row; \
	VZEROUPPER; \
	RET

// MULTIPLY defines a narrow.multiply. SUMS is ONE_SUM or TWO_SUMS.
#define MULTIPLY(name, SETUP, size, DECODE, SUMS, ADD) \
TEXT name(SB), NOSPLIT, $8-64; \
	SETUP; \
	MOVQ cells_base+0(FP), rCells; \
	MOVQ weights+24(FP), rWeights; \
	IMUL3Q $narrowInput__size, blocks+32(FP), AX; \
	MOVQ AX, QUANTS_END; \
	MOVQ rows+40(FP), rRows; \
	MOVQ outAt+48(FP), rOutAt; \
	CMPQ cells_len+8(FP), $1; \
	JNE four; \
	ROWS(size, DECODE, SUMS, ADD, ONE, row1, block1); \
four: \
	ROWS(size, DECODE, SUMS, ADD, FOUR, row4, block4)

#define SETUP_MXFP4 SETUP; MOVQ fp4+56(FP), rFP4; EITHER(VBROADCASTI128, VBROADCASTI32X4) fp4Tables_Values(rFP4), vFP4Values
#define LOAD_EXPONENT MOVBLZX (rWeights), R13; VBROADCASTSS fp4Tables_Scales(rFP4)(R13*4), vD
#define FP4_QUANTS NIBBLES(MXFP4_NIBBLES); VPSHUFB vQuants, vFP4Values, vQuants
