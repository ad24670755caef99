// The loops of narrow.unpack and narrow.multiply, which serve batches.
//
// A tile has a row in each lane of two vectors. So ggml's eight sums are eight pairs of vectors, one product of scales
// serves all eight, and nothing is added across lanes. The j-th sum takes the j-th four quants of every block.

#include "common_amd64.h"

// A block of a tile. Each of its fields is a pair of vectors, or a pair for each sum.
#define PAIR (2*VECTOR)
#define TILE_D 0
#define TILE_MINIMUMS PAIR
#define TILE_SCALES (2*PAIR) // D times the current cell's
#define TILE_QUANTS(j) ((3+j)*PAIR)
#define TILE_EXTRA(j) ((11+j)*PAIR)
#define TILE_SIZE (const_tileBlockPairs*PAIR)

#define rTile DI   // the block
#define rBlocks CX // left

// Unpacking transposes the bytes as they are stored, and decodes them afterwards.
// GATHER(ROW, at, x, v) fills each 16 bytes of v from one row of four. rQuad0 and its like point to the first of each four.

#define rQuad0 SI
#define rStride DX
#define rStride3 R8
#define rStep R12
#define rVector BX // the offset of this vector in a pair
#define vHigh EITHER(Y8, Z8)
#define vSpread EITHER(Y10, Z10) // these three serve fifth bits
#define vOwnBit EITHER(Y11, Z11)
#define vSixteen EITHER(Y12, Z12)
#define vValues EITHER(Y10, Z10) // and these two the types with tables
#define vLeastNormal EITHER(Y11, Z11)
#define vNibbleMask EITHER(Y13, Z13)

#define ROW0(at, quad) (at)(quad)
#define ROW1(at, quad) (at)(quad)(rStride*1)
#define ROW2(at, quad) (at)(quad)(rStride*2)
#define ROW3(at, quad) (at)(quad)(rStride3*1)
#define GATHER_ALL(at) GATHER(ROW0, at, X0, V0); GATHER(ROW1, at, X1, V1); GATHER(ROW2, at, X2, V2); GATHER(ROW3, at, X3, V3)

// COLUMN puts every row's four bytes from at on in v. COLUMNS puts four times four in V0 to V3.
#define COLUMN(at, v) GATHER_ALL(at); VPUNPCKLDQ V1, V0, V0; VPUNPCKLDQ V3, V2, V2; VPUNPCKLQDQ V2, V0, v
#define COLUMNS(at, ARRANGE) \
	GATHER_ALL(at); ARRANGE(V0); ARRANGE(V1); ARRANGE(V2); ARRANGE(V3); \
	VPUNPCKLDQ V1, V0, V4; VPUNPCKHDQ V1, V0, V5; VPUNPCKLDQ V3, V2, V6; VPUNPCKHDQ V3, V2, V7; \
	VPUNPCKLQDQ V6, V4, V0; VPUNPCKHQDQ V6, V4, V1; VPUNPCKLQDQ V7, V5, V2; VPUNPCKHQDQ V7, V5, V3
#define IN_ORDER(v)

#define HALF_SCALES COLUMN(0, V1); LOW_HALVES; VMOVUPS V0, TILE_D(rTile)
#define SCALES_AND_MINIMUMS HALF_SCALES; VPSRLD $16, V1, V1; LOW_HALVES; VMOVUPS V0, TILE_MINIMUMS(rTile)

// The bits of fp4Scales[e] are (e-1)<<23, or (e+1)<<21 for the two denormals, which is the larger just there.
#define FP4_SCALES \
	COLUMN(0, V0); VPSLLD $24, V0, V0; VPSRLD $1, V0, V0; \
	VPADDD vLeastNormal, V0, V1; VPSRLD $2, V1, V1; VPSUBD vLeastNormal, V0, V0; VPMAXSD V1, V0, V0; \
	VMOVUPS V0, TILE_D(rTile)

// NIBBLES decodes two columns at a time into V4 and V5. FINISH completes those quants, and PUT(j, a, b) stores them.
#define TWO_COLUMNS(j, a, b, FINISH, PUT) VANDPS vNibbleMask, a, V4; VANDPS vNibbleMask, b, V5; FINISH; PUT(j, V4, V5)
#define NIBBLES(at, ARRANGE, FINISH, PUT) \
	COLUMNS(at, ARRANGE); TWO_COLUMNS(0, V0, V1, FINISH, PUT); TWO_COLUMNS(2, V2, V3, FINISH, PUT); \
	VPSRLW $4, V0, V0; VPSRLW $4, V1, V1; VPSRLW $4, V2, V2; VPSRLW $4, V3, V3; \
	TWO_COLUMNS(4, V0, V1, FINISH, PUT); TWO_COLUMNS(6, V2, V3, FINISH, PUT)
#define AS_STORED
#define LOOK_UP VPSHUFB V4, vValues, V4; VPSHUFB V5, vValues, V5
#define FIFTH_BITS VPSHUFB vSpread, vHigh, V6; VPSRLD $8, vHigh, vHigh; ADD_FIFTH_BITS
#define BYTES(j, at) COLUMNS(at, IN_ORDER); PUT_BYTES(j, V0, V1); PUT_BYTES(j+2, V2, V3)
#define STORE(j, a, b) VMOVUPS a, TILE_QUANTS(j)(rTile); VMOVUPS b, TILE_QUANTS(j+1)(rTile)

// Each instruction set has one form for quants that are whole bytes, and one for small ones.
#define BLOCK_Q80 HALF_SCALES; BYTES(0, Q80_QUANTS); BYTES(4, Q80_QUANTS+16)
#define BLOCK_IQ4NL HALF_SCALES; NIBBLES(Q40_NIBBLES, IN_ORDER, LOOK_UP, PUT_BYTES)
#define BLOCK_Q40 HALF_SCALES; NIBBLES(Q40_NIBBLES, ARRANGE_SMALL, AS_STORED, PUT_SMALL)
#define BLOCK_Q41 SCALES_AND_MINIMUMS; NIBBLES(Q41_NIBBLES, ARRANGE_SMALL, AS_STORED, PUT_SMALL)
#define BLOCK_Q50 HALF_SCALES; COLUMN(Q50_HIGH, vHigh); NIBBLES(Q50_NIBBLES, ARRANGE_SMALL, FIFTH_BITS, PUT_SMALL)
#define BLOCK_Q51 SCALES_AND_MINIMUMS; COLUMN(Q51_HIGH, vHigh); NIBBLES(Q51_NIBBLES, ARRANGE_SMALL, FIFTH_BITS, PUT_SMALL)
#define BLOCK_MXFP4 FP4_SCALES; NIBBLES(MXFP4_NIBBLES, ARRANGE_SMALL, LOOK_UP, PUT_SMALL)

#define TABLE(name, v) EITHER(VBROADCASTI128, VBROADCASTI32X4) name(SB), v
#define SETUP_NIBBLES(bias) SPLAT(0x0f0f0f0f, vNibbleMask); SETUP_SMALL(bias)
#define SETUP_Q5(bias) SETUP_NIBBLES(bias); TABLE(·lowByteOfLane, vSpread); SPLAT(OWN_BITS, vOwnBit); SPLAT(0x10101010, vSixteen)
#define SETUP_MXFP4 SETUP_NIBBLES(const_fp4Bias); TABLE(·fp4Values, vValues); SPLAT(0x00800000, vLeastNormal)
#define SETUP_IQ4NL SPLAT(0x0f0f0f0f, vNibbleMask); SETUP_BYTES; TABLE(·iq4Values, vValues)

// UNPACK defines a narrow.unpack. It fills the first vector of every pair, and then the second.
#define UNPACK(name, SETUP, BLOCK) \
TEXT name(SB), NOSPLIT, $0-40; \
	SETUP; \
	MOVQ stride+16(FP), rStride; \
	MOVQ step+24(FP), rStep; \
	LEAQ (rStride)(rStride*2), rStride3; \
	XORL rVector, rVector; \
vector: \
	MOVQ tile+0(FP), rTile; ADDQ rVector, rTile; \
	MOVQ rVector, rQuad0; SHRQ $2, rQuad0; IMULQ rStride, rQuad0; ADDQ weights+8(FP), rQuad0; \
	MOVQ blocks+32(FP), rBlocks; \
block: \
	FIND_QUADS; \
	BLOCK; \
	ADDQ rStep, rQuad0; \
	ADDQ $TILE_SIZE, rTile; \
	DECQ rBlocks; \
	JNZ block; \
	XORL $VECTOR, rVector; \
	JNZ vector; \
	VZEROUPPER; \
	RET

// Multiplying takes one cell at a time through the tile's blocks, in one sweep or in two, as the registers allow.
// EACH_SUM(F, j) calls F(j, first, second) with the numbers and registers of a sweep's sums, from the j-th on.

#define rJob R15
#define rCell R8
#define rCells R9 // left
#define rSums R10 // the cell's narrowSums
#define rIn SI
#define rInputSize R12
#define rNextIn BX // how far the next cell's input is from this one's
#define rAhead R11
#define rAheadStep R13
#define vScales0 EITHER(Y8, Z8)
#define vScales1 EITHER(Y9, Z9)
#define vOffsets0 EITHER(Y14, Z14)
#define vOffsets1 EITHER(Y15, Z15)

#define SUM(j) ((j)*PAIR)
#define OFFSETS 8 // the sum of minimums comes after the others
#define CLEAR(j, first, second) VXORPS first, first, first; VXORPS second, second, second
#define RESUME(j, first, second) VMOVUPS SUM(j)(rSums), first; VMOVUPS (SUM(j)+VECTOR)(rSums), second
#define ADD_EVEN(j, first, second) VADDPS SUM(j)(rSums)(AX*1), first, first; VADDPS (SUM(j)+VECTOR)(rSums)(AX*1), second, second
#define SUSPEND(j, first, second) VMOVUPS first, SUM(j)(rSums); VMOVUPS second, (SUM(j)+VECTOR)(rSums)

#define NEW_SCALES VBROADCASTSS narrowInput_D(rIn), vScales1; VMULPS TILE_D(rTile), vScales1, vScales0; VMULPS (TILE_D+VECTOR)(rTile), vScales1, vScales1

// A type's MINIMUMS is one of these two, which apply F to the sum of minimums if there is one.
#define WITH_MINIMUMS(F) F(OFFSETS, vOffsets0, vOffsets1)
#define NO_MINIMUMS(F)
#define ADD_MINIMUMS(j, first, second) \
	VBROADCASTSS narrowInput_Sum(rIn), vScales0; \
	VFMADD231PS TILE_MINIMUMS(rTile), vScales0, first; VFMADD231PS (TILE_MINIMUMS+VECTOR)(rTile), vScales0, second
#define ADD_OFFSETS(j, first, second) VADDPS SUM(j)(rSums), V0, V0; VADDPS (SUM(j)+VECTOR)(rSums), V1, V1

// SWEEP adds the tile's blocks to the sums from the j-th on. The last four arguments are labels.
#define SWEEP(j, SCALES, ADD, MINIMUMS, resume, start, block, suspend) \
	CMPB narrowJob_resumes(rJob), $0; \
	JNE resume; \
	EACH_SUM(CLEAR, j); MINIMUMS(CLEAR); \
	JMP start; \
resume: \
	EACH_SUM(RESUME, j); MINIMUMS(RESUME); \
start: \
	MOVQ Cell_In(rCell), rIn; ADDQ narrowJob_inAt(rJob), rIn; \
	MOVQ tile+8(FP), rTile; \
	MOVQ narrowJob_blocks(rJob), rBlocks; \
	PCALIGN $32; \
block: \
	PREFETCHT0 (rIn)(rNextIn*1); \
	PREFETCHT1 (rAhead); \
	MINIMUMS(ADD_MINIMUMS); \
	SCALES; \
	ADD(j); \
	ADDQ rAheadStep, rAhead; \
	ADDQ rInputSize, rIn; \
	ADDQ $TILE_SIZE, rTile; \
	DECQ rBlocks; \
	JNZ block; \
	MOVQ narrowJob_evensAt(rJob), AX; \
	TESTQ AX, AX; \
	JZ suspend; \
	EACH_SUM(ADD_EVEN, j); \
suspend: \
	EACH_SUM(SUSPEND, j); MINIMUMS(SUSPEND)

// TOTAL adds the eight sums of one vector of rows into v, in the order of SUM8.
#define TWO(j, at, v) VMOVUPS (SUM(j)+at)(rSums), v; VADDPS (SUM(j+4)+at)(rSums), v, v
#define TOTAL(at, v) TWO(0, at, v); TWO(2, at, V2); VADDPS V2, v, v; TWO(1, at, V3); TWO(3, at, V2); VADDPS V2, V3, V3; VADDPS V3, v, v

// MULTIPLY defines a narrow.multiply.
#define MULTIPLY(name, SETUP, SWEEPS, ADD, MINIMUMS) \
TEXT name(SB), NOSPLIT, $0-48; \
	SETUP; \
	MOVQ job+0(FP), rJob; \
	MOVQ sums+16(FP), rSums; \
	MOVQ cells_base+24(FP), rCell; \
	MOVQ cells_len+32(FP), rCells; \
	MOVQ narrowJob_inputSize(rJob), rInputSize; \
	MOVQ narrowJob_ahead(rJob), rAhead; \
	MOVQ narrowJob_aheadStep(rJob), rAheadStep; \
cell: \
	XORL rNextIn, rNextIn; \
	CMPQ rCells, $1; \
	JEQ sweeps; \
	MOVQ (Cell__size+Cell_In)(rCell), rNextIn; SUBQ Cell_In(rCell), rNextIn; \
sweeps: \
	SWEEPS(ADD, MINIMUMS); \
	MOVQ narrowJob_outAt(rJob), AX; \
	TESTQ AX, AX; \
	JS next; \
	TOTAL(0, V0); TOTAL(VECTOR, V1); MINIMUMS(ADD_OFFSETS); \
	ADDQ Cell_Out(rCell), AX; \
	VMOVUPS V0, (AX); VMOVUPS V1, VECTOR(AX); \
next: \
	ADDQ narrowJob_sumsStep(rJob), rSums; \
	ADDQ $Cell__size, rCell; \
	DECQ rCells; \
	JNZ cell; \
	VZEROUPPER; \
	RET
