// Q8_0, Q4_0 and MXFP4 for AVX2. blocks.h has their layout, and narrow_amd64.h the loops. A vector holds one block.

#define EITHER(avx2, avx512) avx2
#include "narrow_amd64.h"

#define yProducts Y11
#define yNibbleMask Y12
#define yNibbleShifts Y13
#define ySigned Y14 // Q8_0's quants as stored
#define yOnes Y15   // words

#define ONE(F, x) F(0, R8, Y0, Y1, x)
#define FOUR(F, x) ONE(F, x); F(1, R9, Y2, Y3, x); F(2, R10, Y4, Y5, x); F(3, R11, Y6, Y7, x)

#define SETUP SPLAT(0x0f0f0f0f, yNibbleMask); VMOVDQU ·nibbleShifts(SB), yNibbleShifts; SPLAT(0x00010001, yOnes)
#define START_ROW(size)
#define PREFETCH(size) PREFETCHT0 AHEAD(rWeights)
#define NEXT_ROW ADDQ $4, rOutAt; DECQ rRows

#define ADD_SCALED(in, sums) \
	VCVTDQ2PS yProducts, yProducts; \
	VBROADCASTSS (in)(rScaleAt*1), Y10; VMULPS vD, Y10, Y10; \
	VFMADD231PS yProducts, Y10, sums
#define ADD_BIASED(in, sums) \
	VPMADDUBSW narrowInput_Q(in)(rQuantsAt*1), vQuants, yProducts; VPMADDWD yOnes, yProducts, yProducts; \
	VPADDD narrowInput_Unbias(in)(rQuantsAt*1), yProducts, yProducts; \
	ADD_SCALED(in, sums)

// Biased bytes would overflow 16 bits, so Q8_0 gives its signs to the input.
#define ADD_SIGNED(in, sums) \
	VMOVDQU narrowInput_Q(in)(rQuantsAt*1), Y11; VPSIGNB ySigned, Y11, Y11; \
	VPMADDUBSW Y11, vQuants, yProducts; VPMADDWD yOnes, yProducts, yProducts; \
	ADD_SCALED(in, sums)

#define WRITE_OUTPUT(n, in, even, odd, x) \
	VADDPS odd, even, Y10; SUM8(Y10, X10, X11); \
	MOVQ (n*Cell__size+Cell_Out)(rCells), R13; VMOVSS X10, (R13)(rOutAt*1)

#define LOAD_D VPBROADCASTW (rWeights), X9; VCVTPH2PS X9, vD
#define NIBBLES(at) \
	VBROADCASTI128 at(rWeights), vQuants; VPSRLVQ yNibbleShifts, vQuants, vQuants; VPAND yNibbleMask, vQuants, vQuants

#define DECODE_Q80 LOAD_D; VMOVDQU Q80_QUANTS(rWeights), ySigned; VPABSB ySigned, vQuants
#define DECODE_Q40 LOAD_D; NIBBLES(Q40_NIBBLES)
#define DECODE_MXFP4 LOAD_EXPONENT; FP4_QUANTS
MULTIPLY(·multiplyQ80AVX2, SETUP, Q80_SIZE, DECODE_Q80, ONE_SUM, ADD_SIGNED)
MULTIPLY(·multiplyQ40AVX2, SETUP, Q40_SIZE, DECODE_Q40, ONE_SUM, ADD_BIASED)
MULTIPLY(·multiplyMXFP4AVX2, SETUP_MXFP4, MXFP4_SIZE, DECODE_MXFP4, TWO_SUMS, ADD_BIASED)
