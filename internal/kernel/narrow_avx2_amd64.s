// Q8_0, Q4_0 and MXFP4 for AVX2; narrow_avx512_amd64.s describes the formats.
// Decoders leave a block's unsigned quants in Y8 and its scale in Y9.

#include "narrow_amd64.h"

#define ONE(F, x) F(0, R8, Y0, Y1, x)
#define FOUR(F, x) ONE(F, x); F(1, R9, Y2, Y3, x); F(2, R10, Y4, Y5, x); F(3, R11, Y6, Y7, x)

#define START_ROW(size)
#define PREFETCH(size) PREFETCHT0 AHEAD(SI)
#define NEXT_ROW ADDQ $4, R12; DECQ CX

#define ADD_SCALED(in, sums) \
	VCVTDQ2PS Y11, Y11; \
	VBROADCASTSS (in)(BX*1), Y10; VMULPS Y9, Y10, Y10; \
	VFMADD231PS Y11, Y10, sums
#define ADD_BIASED(in, sums) \
	VPMADDUBSW narrowInput_Q(in)(AX*1), Y8, Y11; VPMADDWD Y15, Y11, Y11; \
	VPADDD narrowInput_Unbias(in)(AX*1), Y11, Y11; \
	ADD_SCALED(in, sums)

// Biased bytes would overflow 16 bits, so Q8_0 gives the signs in Y14 to the input.
#define ADD_SIGNED(in, sums) \
	VMOVDQU narrowInput_Q(in)(AX*1), Y11; VPSIGNB Y14, Y11, Y11; \
	VPMADDUBSW Y11, Y8, Y11; VPMADDWD Y15, Y11, Y11; \
	ADD_SCALED(in, sums)

#define WRITE_OUTPUT(n, in, even, odd, x) \
	VADDPS odd, even, Y10; SUM8(Y10, X10, X11); \
	MOVQ (n*Cell__size+Cell_Out)(DI), R13; VMOVSS X10, (R13)(R12*1)

#define SETUP SPLAT(0x0f0f0f0f, Y12); VMOVDQU ·nibbleShifts(SB), Y13; SPLAT(0x00010001, Y15)

#define HALF VPBROADCASTW (SI), X9; VCVTPH2PS X9, Y9
#define NIBBLES(at) VBROADCASTI128 at(SI), Y8; VPSRLVQ Y13, Y8, Y8; VPAND Y12, Y8, Y8

#define DECODE_Q80 HALF; VMOVDQU 2(SI), Y14; VPABSB Y14, Y8
#define DECODE_Q40 HALF; NIBBLES(2)
#define DECODE_MXFP4 \
	MOVBLZX (SI), R13; VBROADCASTSS fp4Tables_Scales(R15)(R13*4), Y9; \
	NIBBLES(1); VPSHUFB Y8, Y14, Y8

TEXT ·multiplyQ80AVX2(SB), NOSPLIT, $8-64
	SETUP
	MULTIPLY(34, DECODE_Q80, ONE_SUM, ADD_SIGNED)

TEXT ·multiplyQ40AVX2(SB), NOSPLIT, $8-64
	SETUP
	MULTIPLY(18, DECODE_Q40, ONE_SUM, ADD_BIASED)

TEXT ·multiplyMXFP4AVX2(SB), NOSPLIT, $8-64
	SETUP
	MOVQ fp4+56(FP), R15
	VBROADCASTI128 fp4Tables_Values(R15), Y14
	MULTIPLY(17, DECODE_MXFP4, TWO_SUMS, ADD_BIASED)
