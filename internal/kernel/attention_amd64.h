// The loops of Attention for either instruction set; attention.go has their contracts.
//
// score multiplies the heads' queries by keys, and Go turns the scores into weights. widen turns a strip of values from
// halves into rows of floats, and mix adds each, times its weight, to a head's sums.

#include "common_amd64.h"

// FOUR_VECTORS(F) and its like call F(n, v, h) for vector registers in order. h is the low half of v.
#define EIGHT_VECTORS(F) FOUR_VECTORS(F); NEXT_FOUR_VECTORS(F)
#define FOURTEEN_VECTORS(F) EIGHT_VECTORS(F); NEXT_SIX_VECTORS(F)

#define rOut DI
#define rCols DX // in bytes when mixing
#define rCount CX
#define rAt AX   // the innermost loop's place

#define rRows SI
#define rPositions R8
#define rRow R9
#define rLaterRow R10 // is prefetched a strip before its use
#define rPadding R11
#define WIDEN(n, v, h) VCVTPH2PS (n*VECTOR/2)(rRow)(rAt*2), v; VMOVUPS v, (n*VECTOR)(rOut)
TEXT EITHER(·widenAVX2, ·widenAVX512)(SB), NOSPLIT, $0-64
	MOVQ out+0(FP), rOut
	MOVQ rows+8(FP), rRows
	MOVQ positions_base+24(FP), rPositions
	MOVQ positions_len+32(FP), rCount
	MOVQ cols+48(FP), rCols
	MOVQ padding+56(FP), rPadding
row:
	MOVLQSX (rPositions), rRow; IMULQ stride+16(FP), rRow; ADDQ rRows, rRow
	MOVLQSX (4*const_strip)(rPositions), rLaterRow; IMULQ stride+16(FP), rLaterRow; ADDQ rRows, rLaterRow
	XORL rAt, rAt
vectors:
	PREFETCHT0 (rLaterRow)(rAt*2); PREFETCHT0 64(rLaterRow)(rAt*2)
	EITHER(EIGHT_VECTORS(WIDEN), FOUR_VECTORS(WIDEN))
	ADDQ $(4*const_headUnit), rOut
	ADDQ $const_headUnit, rAt
	CMPQ rAt, rCols
	JNE vectors
	LEAQ (rOut)(rPadding*4), rOut
	ADDQ $4, rPositions
	DECQ rCount
	JNZ row
	VZEROUPPER
	RET

// FOUR_PRODUCTS leaves four dot products in X0. The delta net uses it too. STEP(a, b, c, d, at) adds to each
// one vector's products, from at columns after rAt. ggml deals the vectors out to four sums, and adds the first
// and third before the second and fourth.
#define LANES (VECTOR/4)
#define CLEAR(a, b, c, d) VXORPS a, a, a; VXORPS b, b, b; VXORPS c, c, c; VXORPS d, d, d
#define TWO_SUMS(STEP, a, b, c, d, at, label) \
	CLEAR(a, b, c, d); CLEAR(V8, V9, V10, V11); \
	XORL rAt, rAt; \
label: \
	STEP(a, b, c, d, at); STEP(V8, V9, V10, V11, (at+2*LANES)); \
	ADDQ $(4*LANES), rAt; \
	CMPQ rAt, rCols; \
	JNE label; \
	VADDPS V8, a, a; VADDPS V9, b, b; VADDPS V10, c, c; VADDPS V11, d, d
#define FOUR_PRODUCTS(STEP) \
	TWO_SUMS(STEP, V0, V1, V2, V3, 0, even); TWO_SUMS(STEP, V4, V5, V6, V7, LANES, odd); \
	VADDPS V4, V0, V0; VADDPS V5, V1, V1; VADDPS V6, V2, V2; VADDPS V7, V3, V3; \
	SUM_PRODUCTS

// score takes two keys at a time through the heads, two at a time, so that each load and each widening serves twice.
#define rQuery SI
#define rNextQuery BX
#define rKey R9
#define rNextKey R10
#define rScores R11 // the head's
#define rRoom R12
#define rHeads R13  // left
#define vKey EITHER(Y12, Z12)
#define vNextKey EITHER(Y13, Z13)
#define vQuery EITHER(Y14, Z14)
#define LOCATE(at, key) MOVLQSX (4*(at))(rPositions), key; IMULQ stride+24(FP), key; ADDQ keys+16(FP), key
#define BOTH_KEYS(query, a, b, at) VMOVUPS (4*at)(query)(rAt*4), vQuery; VFMADD231PS vKey, vQuery, a; VFMADD231PS vNextKey, vQuery, b
#define TWO_BY_TWO(a, b, c, d, at) \
	VCVTPH2PS (2*at)(rKey)(rAt*2), vKey; VCVTPH2PS (2*at)(rNextKey)(rAt*2), vNextKey; \
	BOTH_KEYS(rQuery, a, b, at); BOTH_KEYS(rNextQuery, c, d, at)

TEXT EITHER(·scoreAVX2, ·scoreAVX512)(SB), NOSPLIT, $0-80
	SETUP_PRODUCTS
	MOVQ out+0(FP), rOut
	MOVQ positions_base+32(FP), rPositions
	MOVQ positions_len+40(FP), rCount
	MOVQ room+64(FP), rRoom
	MOVQ cols+72(FP), rCols
twoKeys:
	LOCATE(const_strip-2, rKey); LOCATE(const_strip-1, rNextKey)
	XORL rAt, rAt
fetch:
	LINES2(PREFETCHT0, 0, rKey); LINES2(PREFETCHT0, 0, rNextKey)
	ADDQ $(2*const_headUnit), rKey; ADDQ $(2*const_headUnit), rNextKey
	ADDQ $const_headUnit, rAt
	CMPQ rAt, rCols
	JNE fetch
	LOCATE(0, rKey); LOCATE(1, rNextKey)
	CMPQ rCount, $1
	CMOVQEQ rKey, rNextKey // a last key stands for both
	MOVQ queries+8(FP), rQuery
	MOVQ heads+56(FP), rHeads
	MOVQ rOut, rScores
twoHeads:
	LEAQ (rQuery)(rCols*4), rNextQuery
	CMPQ rHeads, $1
	CMOVQEQ rQuery, rNextQuery // and so does a last head
	FOUR_PRODUCTS(TWO_BY_TWO)
	VMOVQ X0, (rScores); VMOVHPS X0, (rScores)(rRoom*4)
	LEAQ (rScores)(rRoom*8), rScores
	LEAQ (rQuery)(rCols*8), rQuery
	SUBQ $2, rHeads
	JGT twoHeads
	ADDQ $8, rOut
	ADDQ $8, rPositions
	SUBQ $2, rCount
	JGT twoKeys
	VZEROUPPER
	RET

#define rValues SI  // the columns at hand of the first value
#define rValue R9   // and of the one at hand
#define rWeights R8
#define rTotal R12
#define rLeft BX    // bytes of columns
#define rFetched R10 // what is prefetched with the first value
#define rFetch R11  // and with the one at hand
#define xWeight X14
#define vWeight EITHER(Y14, Z14)
#define xSpare X15
#define vSpare EITHER(Y15, Z15)

// SUMS(F) calls F(n, v, h) for each vector of sums that is in a register, and REST(F) for the others.
// Rounding takes so long that it needs a dozen sums under way to keep the processor busy.
#define LOAD_SUM(n, v, h) VMOVUPS (n*VECTOR)(rOut), v
#define STORE_SUM(n, v, h) VMOVUPS v, (n*VECTOR)(rOut)
#define ROUND(v, h) VCVTPS2PH $0, v, h; VCVTPH2PS h, v
#define ADD_VALUE(n, v, h) VFMADD231PS (n*VECTOR)(rValue), vWeight, v; ROUND(v, h)
#define SCALE_AND_ADD(n, v, h) VMULPS vWeight, v, v; ROUND(v, h); VADDPS (n*VECTOR)(rValue), v, v; ROUND(v, h)
#define IN_MEMORY(F, n) LOAD_SUM(n, vSpare, 0); F(n, vSpare, EITHER(X15, Y15)); STORE_SUM(n, vSpare, 0)
#define NONE(F)
#define LAST_TWO(F) IN_MEMORY(F, 14); IN_MEMORY(F, 15)

// WEIGH adds the value at hand to one head's sums, and its weight to the head's total.
#define WEIGH(SUMS, REST, weights, total, usual, next) \
	VBROADCASTSS (weights)(rAt*4), vWeight; \
	VMOVSS total, xSpare; \
	CMPL (weights)(rAt*4), $0; \
	JGE usual; \
	VPSLLD $1, vWeight, vWeight; VPSRLD $1, vWeight, vWeight; /* a new highest score */ \
	VFMADD213SS fusedOne+72(FP), xWeight, xSpare; VADDSS laterOne+76(FP), xSpare, xSpare; VMOVSS xSpare, total; \
	REST(SCALE_AND_ADD); SUMS(SCALE_AND_ADD); \
	JMP next; \
usual: \
	VADDSS xWeight, xSpare, xSpare; VMOVSS xSpare, total; \
	REST(ADD_VALUE); SUMS(ADD_VALUE); \
next:

#define rStride R13
#define START_MIX \
	MOVQ sums+0(FP), rOut; \
	MOVQ total+8(FP), rTotal; \
	MOVQ values+16(FP), rValues; \
	MOVQ weights_base+24(FP), rWeights; \
	MOVQ weights_len+32(FP), rCount; \
	MOVQ cols+48(FP), rCols; SHLQ $2, rCols; \
	MOVQ ahead+56(FP), rFetched; \
	MOVQ stride+64(FP), rStride
#define FIRST_VALUE MOVQ rValues, rValue; MOVQ rFetched, rFetch; XORL rAt, rAt
#define FETCH(size) PREFETCHT1 (rFetch); PREFETCHT1 (size/8)(rFetch); ADDQ rStride, rFetch
#define NEXT_VALUE(value) INCQ rAt; CMPQ rAt, rCount; JNE value

// COLUMNS takes size bytes of columns through all values. Each pass totals the weights anew.
#define COLUMNS(SUMS, REST, size, value, usual, next) \
	SUMS(LOAD_SUM); \
	MOVL (rTotal), AX; MOVL AX, soFar-4(SP); \
	FIRST_VALUE; \
value: \
	FETCH(size); \
	WEIGH(SUMS, REST, rWeights, soFar-4(SP), usual, next); \
	ADDQ rCols, rValue; \
	NEXT_VALUE(value); \
	SUMS(STORE_SUM); \
	ADDQ $(size), rOut; \
	ADDQ $(size), rValues; \
	ADDQ $(size/4), rFetched; \
	SUBQ $(size), rLeft; \
	JMP columns

TEXT EITHER(·mixAVX2, ·mixAVX512)(SB), NOSPLIT, $8-80
	START_MIX
	MOVQ rCols, rLeft
columns:
	CMPQ rLeft, $(16*VECTOR)
	JLT fewer
	COLUMNS(FOURTEEN_VECTORS, LAST_TWO, 16*VECTOR, value16, usual16, next16)
fewer:
	CMPQ rLeft, $(4*VECTOR)
	JLT done
	JEQ four
	COLUMNS(EIGHT_VECTORS, NONE, 8*VECTOR, value8, usual8, next8)
four:
	COLUMNS(FOUR_VECTORS, NONE, 4*VECTOR, value4, usual4, next4)
done:
	MOVL soFar-4(SP), AX; MOVL AX, (rTotal)
	VZEROUPPER
	RET

// TWO_HEADS takes two heads of size bytes through all values. The second's sums are numbered on from the first's,
// so rValue steps back for them.
#define rSecondWeights BX
#define TWO_HEADS(FIRST, SECOND, REST, size, value, usual, next, usualToo, nextToo) \
	FIRST(LOAD_SUM); SECOND(LOAD_SUM); \
value: \
	FETCH(size); \
	WEIGH(FIRST, NONE, rWeights, (rTotal), usual, next); \
	SUBQ $(size), rValue; \
	WEIGH(SECOND, REST, rSecondWeights, 4(rTotal), usualToo, nextToo); \
	ADDQ $(2*size), rValue; \
	NEXT_VALUE(value); \
	FIRST(STORE_SUM); SECOND(STORE_SUM); \
	VZEROUPPER; \
	RET

TEXT EITHER(·mixTwoAVX2, ·mixTwoAVX512)(SB), NOSPLIT, $0-88
	START_MIX
	MOVQ room+80(FP), AX; LEAQ (rWeights)(AX*4), rSecondWeights
	FIRST_VALUE
	CMPQ rCols, $(4*VECTOR)
	JEQ four
	TWO_HEADS(EIGHT_VECTORS, NEXT_SIX_VECTORS, LAST_TWO, 8*VECTOR, value8, usual8, next8, usualToo8, nextToo8)
four:
	TWO_HEADS(FOUR_VECTORS, NEXT_FOUR_VECTORS, NONE, 4*VECTOR, value4, usual4, next4, usualToo4, nextToo4)
