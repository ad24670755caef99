// The loops of wide.multiply. A tile has two vectors of rows, a and b.
//
// CELLS(F, x) calls F(n, in, a, b, totalA, totalB, x) for each cell of a group:
// its number, a register for its input's block, two vectors for the products of
// weights that share a scale, and two for the block's totals. VECTOR is a vector's size.

#include "common_amd64.h"

// AT is where the vectors of an unpacked block's field lie in a tile.
#define AT(field) ((field)*VECTOR/2)

#define FIND_INPUT(n, in, a, b, totalA, totalB, x) MOVQ (n*Cell__size+Cell_In)(DX), in; ADDQ inAt+40(FP), in

// ADD_SUMS takes the block's results in a and b, and leaves the running results in totalA and totalB.
#define ADD_SUMS(n, in, a, b, totalA, totalB, spare) \
	VBROADCASTSS wideInput_D(in), spare; \
	VMOVUPS (n*4*const_RowGroup)(DI), totalA; VFMADD231PS spare, a, totalA; \
	VMOVUPS (n*4*const_RowGroup+VECTOR)(DI), totalB; VFMADD231PS spare, b, totalB
#define KEEP_SUMS(n, in, a, b, totalA, totalB, x) \
	VMOVUPS totalA, (n*4*const_RowGroup)(DI); VMOVUPS totalB, (n*4*const_RowGroup+VECTOR)(DI)
#define WRITE_OUTPUT(n, in, a, b, totalA, totalB, x) \
	MOVQ (n*Cell__size+Cell_Out)(DX), in; VMOVUPS totalA, (in)(AX*1); VMOVUPS totalB, VECTOR(in)(AX*1)

// GROUPS takes cells in groups of size while there are that many. COLUMNS32
// multiplies the 32 columns from AX on, whose weights are at BX. RESULTS turns the
// totals into floats. The last four arguments are labels.
#define GROUPS(size, CELLS, COLUMNS32, RESULTS, group, columns, keep, done) \
group: \
	CMPQ CX, $(size); \
	JLT done; \
	CELLS(FIND_INPUT, 0); \
	CELLS(CLEAR_TOTALS, 0); \
	XORL AX, AX; \
	MOVQ SI, BX; \
columns: \
	COLUMNS32(CELLS); \
	ADDQ $AT(32), BX; \
	ADDL $32, AX; \
	CMPL AX, $const_wideLen; \
	JNE columns; \
	RESULTS(CELLS); \
	CELLS(ADD_SUMS, SPARE); \
	MOVQ outAt+48(FP), AX; \
	TESTQ AX, AX; \
	JS keep; \
	CELLS(WRITE_OUTPUT, 0); \
keep: \
	CELLS(KEEP_SUMS, 0); \
	ADDQ $(size*4*const_RowGroup), DI; \
	ADDQ $(size*Cell__size), DX; \
	SUBQ $(size), CX; \
	JMP group; \
done:

#define TILE_ARGUMENTS \
	MOVQ tile+0(FP), SI; \
	MOVQ sums+8(FP), DI; \
	MOVQ cells_base+16(FP), DX; \
	MOVQ cells_len+24(FP), CX

// As in ggml, a block's result is d*total, less dmin*minimums in one rounding.
#define SCALE_TOTALS(n, in, a, b, totalA, totalB, x) \
	VCVTDQ2PS totalA, a; VMULPS AT(unpacked_D)(SI), a, a; \
	VCVTDQ2PS totalB, b; VMULPS (AT(unpacked_D)+VECTOR)(SI), b, b
#define SUBTRACT_MINIMUMS(n, in, a, b, totalA, totalB, x) \
	VCVTDQ2PS totalA, totalA; VFNMADD231PS AT(unpacked_DMin)(SI), totalA, a; \
	VCVTDQ2PS totalB, totalB; VFNMADD231PS (AT(unpacked_DMin)+VECTOR)(SI), totalB, b

// TERMS8 adds to the totals eight terms, from byte at on, times the input's sums.
#define TERMS2(CELLS, at, sums) LOAD(AT(unpacked_Terms+at)(SI), (AT(unpacked_Terms+at)+VECTOR)(SI)); CELLS(ADD_TERMS, (sums+at))
#define TERMS8(CELLS, at, sums) TERMS2(CELLS, at, sums); TERMS2(CELLS, at+4, sums); TERMS2(CELLS, at+8, sums); TERMS2(CELLS, at+12, sums)

#define WITH_MINIMUMS(CELLS) \
	CELLS(SCALE_TOTALS, 0); \
	CELLS(CLEAR_TOTALS, 0); TERMS8(CELLS, 0, wideInput_Sums32); CELLS(SUBTRACT_MINIMUMS, 0)
#define WITHOUT_BIAS(CELLS) \
	TERMS8(CELLS, 0, wideInput_Sums16); TERMS8(CELLS, 16, wideInput_Sums16); \
	CELLS(SCALE_TOTALS, 0)

// COLUMNS4 applies F to four columns, from the one numbered at among the 32.
#define COLUMNS4(CELLS, F, at) LOAD(AT(at)(BX), (AT(at)+VECTOR)(BX)); CELLS(F, (at))

// APPLY_SCALE adds the products to the totals, under the first or second scale of the 32 columns.
#define APPLY_SCALE(CELLS, which) \
	LOAD(AT(unpacked_Scales+4*(which))(SI)(AX*SCALE_STEP), (AT(unpacked_Scales+4*(which))+VECTOR)(SI)(AX*SCALE_STEP)); \
	CELLS(ADD_SCALED, 0)
