// The delta net's two passes over rows of its state; delta.go has their contracts. Each is attention's
// FOUR_PRODUCTS of a vector with rows, which it changes as it reads them.

#define rRow0 R8
#define rRow1 R9
#define rRow2 R10
#define rRow3 R11
#define rUpdate R12
#define vFactor EITHER(Y13, Z13)
#define vUpdate EITHER(Y13, Z13)
#define vState EITHER(Y15, Z15)

// EACH_ROW multiplies the query by four rows, once CHANGE(i, place) has put each one's new vector in vState.
#define ONE_ROW(CHANGE, i, row, sum, at) CHANGE(i, (4*at)(row)(rAt*4)); VMOVUPS vState, (4*at)(row)(rAt*4); VFMADD231PS vState, vQuery, sum
#define EACH_ROW(CHANGE, a, b, c, d, at) \
	VMOVUPS (4*at)(rQuery)(rAt*4), vQuery; \
	ONE_ROW(CHANGE, 0, rRow0, a, at); ONE_ROW(CHANGE, 1, rRow1, b, at); ONE_ROW(CHANGE, 2, rRow2, c, at); ONE_ROW(CHANGE, 3, rRow3, d, at)
#define PASS(STEP) \
	SETUP_PRODUCTS; \
	MOVQ out+0(FP), rOut; \
	MOVQ query+8(FP), rQuery; \
	MOVQ state+16(FP), rRow0; \
	MOVQ n+24(FP), rCount; \
	MOVQ cols+32(FP), rCols; \
four: \
	LEAQ (rRow0)(rCols*4), rRow1; LEAQ (rRow1)(rCols*4), rRow2; LEAQ (rRow2)(rCols*4), rRow3; \
	FOUR_PRODUCTS(STEP); \
	VMOVUPS X0, (rOut); \
	LEAQ (rRow3)(rCols*4), rRow0; \
	ADDQ $16, rOut; \
	SUBQ $4, rCount; \
	JGT four; \
	VZEROUPPER; \
	RET

#define DECAY_ROW(i, place) VMULPS place, vFactor, vState
#define DECAY(a, b, c, d, at) EACH_ROW(DECAY_ROW, a, b, c, d, at)
TEXT EITHER(·decayAVX2, ·decayAVX512)(SB), NOSPLIT, $0-44
	VBROADCASTSS factor+40(FP), vFactor
	PASS(DECAY)

#define UPDATE_ROW(i, place) VBROADCASTSS (4*i)(rOut), vState; VFMADD213PS place, vUpdate, vState
#define UPDATE(a, b, c, d, at) VMOVUPS (4*at)(rUpdate)(rAt*4), vUpdate; EACH_ROW(UPDATE_ROW, a, b, c, d, at)
TEXT EITHER(·updateAVX2, ·updateAVX512)(SB), NOSPLIT, $0-48
	MOVQ key+40(FP), rUpdate
	PASS(UPDATE)
