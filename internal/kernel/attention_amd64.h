// The loops of Attention for either instruction set; attention.go has their contracts.
//
// widen turns a strip of keys or values from halves into rows of floats. score multiplies a head's query by those keys.
// Go turns the scores into weights, and mix adds each value, times its weight, to the head's sums.

#include "common_amd64.h"

#define rOut DI
#define rCols DX // in bytes, except in widen
#define rCount CX
#define rAt AX   // the innermost loop's place

#define rRows SI
#define rPositions R8
#define rRow R9
#define rLaterRow R10 // is prefetched a strip before its use
#define rPadding R11
#define vFirst EITHER(Y0, Z0)
#define vSecond EITHER(Y1, Z1)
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
	PREFETCHT0 (rLaterRow)(rAt*2)
	VCVTPH2PS (rRow)(rAt*2), vFirst; VCVTPH2PS (VECTOR/2)(rRow)(rAt*2), vSecond
	VMOVUPS vFirst, (rOut); VMOVUPS vSecond, VECTOR(rOut)
	ADDQ $(2*VECTOR), rOut
	ADDQ $(VECTOR/2), rAt
	CMPQ rAt, rCols
	JNE vectors
	LEAQ (rOut)(rPadding*4), rOut
	ADDQ $4, rPositions
	DECQ rCount
	JNZ row
	VZEROUPPER
	RET

// ggml deals a key's vectors out to four sums, and adds the first and third before the second and fourth.
// PAIR makes one such addition for four keys. KEYS(F, at) calls F(i, key, sum, other, at) for the i-th.
#define rQuery SI
#define rKey0 R8
#define rKey1 R9
#define rKey2 R10
#define rKey3 R11
#define vQuery EITHER(Y12, Z12)
#define vOtherQuery EITHER(Y13, Z13)
#define CLEAR_SUM(i, key, sum, other, at) VXORPS sum, sum, sum
#define CLEAR_OTHER(i, key, sum, other, at) VXORPS other, other, other
#define ADD_KEY(i, key, sum, other, at) \
	VFMADD231PS (at)(key)(rAt*1), vQuery, sum; VFMADD231PS (at+2*VECTOR)(key)(rAt*1), vOtherQuery, other
#define ADD_OTHER(i, key, sum, other, at) VADDPS other, sum, sum
#define PAIR(KEYS, ADD, at, label) \
	KEYS(CLEAR_SUM, 0); KEYS(CLEAR_OTHER, 0); \
	XORL rAt, rAt; \
label: \
	VMOVUPS (at)(rQuery)(rAt*1), vQuery; VMOVUPS (at+2*VECTOR)(rQuery)(rAt*1), vOtherQuery; \
	KEYS(ADD, at); \
	ADDQ $(4*VECTOR), rAt; \
	CMPQ rAt, rCols; \
	JNE label; \
	KEYS(ADD_OTHER, 0)

// SCORES multiplies the query by each key, with ADD for every two of its vectors. The delta net uses it too.
#define SCORES(ADD) \
	SETUP_SCORES; \
	SHLQ $2, rCols; \
four: \
	LEAQ (rKey0)(rCols*1), rKey1; LEAQ (rKey0)(rCols*2), rKey2; LEAQ (rKey1)(rCols*2), rKey3; \
	PAIR(FIRST_AND_THIRD, ADD, 0, even); \
	PAIR(SECOND_AND_FOURTH, ADD, VECTOR, odd); \
	STORE_SCORES; \
	LEAQ (rKey0)(rCols*4), rKey0; \
	ADDQ $16, rOut; \
	SUBQ $4, rCount; \
	JGT four; \
	VZEROUPPER; \
	RET

TEXT EITHER(·scoreAVX2, ·scoreAVX512)(SB), NOSPLIT, $0-40
	MOVQ out+0(FP), rOut
	MOVQ query+8(FP), rQuery
	MOVQ keys+16(FP), rKey0
	MOVQ n+24(FP), rCount
	MOVQ cols+32(FP), rCols
	SCORES(ADD_KEY)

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

// SUMS(F) calls F(n, v, h) for each vector of sums that is in a register, and REST(F) for the others. h is the low half of v.
// Rounding takes so long that it needs a dozen sums under way to keep the processor busy.
#define LOAD_SUM(n, v, h) VMOVUPS (n*VECTOR)(rOut), v
#define STORE_SUM(n, v, h) VMOVUPS v, (n*VECTOR)(rOut)
#define ROUND(v, h) VCVTPS2PH $0, v, h; VCVTPH2PS h, v
#define ADD_VALUE(n, v, h) VFMADD231PS (n*VECTOR)(rValue), vWeight, v; ROUND(v, h)
#define SCALE_AND_ADD(n, v, h) VMULPS vWeight, v, v; ROUND(v, h); VADDPS (n*VECTOR)(rValue), v, v; ROUND(v, h)
#define IN_MEMORY(F, n) LOAD_SUM(n, vSpare, 0); F(n, vSpare, EITHER(X15, Y15)); STORE_SUM(n, vSpare, 0)
#define EIGHT_SUMS(F) FOUR_SUMS(F); NEXT_FOUR_SUMS(F)
#define FOURTEEN_SUMS(F) EIGHT_SUMS(F); NEXT_SIX_SUMS(F)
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
	COLUMNS(FOURTEEN_SUMS, LAST_TWO, 16*VECTOR, value16, usual16, next16)
fewer:
	CMPQ rLeft, $(4*VECTOR)
	JLT done
	JEQ four
	COLUMNS(EIGHT_SUMS, NONE, 8*VECTOR, value8, usual8, next8)
four:
	COLUMNS(FOUR_SUMS, NONE, 4*VECTOR, value4, usual4, next4)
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
	TWO_HEADS(EIGHT_SUMS, NEXT_SIX_SUMS, LAST_TWO, 8*VECTOR, value8, usual8, next8, usualToo8, nextToo8)
four:
	TWO_HEADS(FOUR_SUMS, NEXT_FOUR_SUMS, NONE, 4*VECTOR, value4, usual4, next4, usualToo4, nextToo4)
