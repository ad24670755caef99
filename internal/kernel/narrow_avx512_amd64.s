// Q8_0, Q4_0 and MXFP4 for AVX-512. blocks.h has their layout, and narrow_amd64.h the loops.
// A vector holds a block of two rows, one in each half. An odd last row is its own second.

#define EITHER(avx2, avx512) avx512
#include "narrow_amd64.h"

#define rSecond DX // the second row's distance from the first
#define rNext R14  // prefetches the rows in memory's own order
#define zProducts Z11
#define zSignBits Z12
#define zPickNibbles Z13
#define kSecondRow K1

#define ONE(F, x) F(0, R8, Z0, Z1, x)
#define FOUR(F, x) ONE(F, x); F(1, R9, Z2, Z3, x); F(2, R10, Z4, Z5, x); F(3, R11, Z6, Z7, x)

#define SETUP \
	MOVL $0xff00, AX; KMOVW AX, kSecondRow; SPLAT(0x80808080, zSignBits); \
	HALVES(LOW_NIBBLE, HIGH_NIBBLE, Z13); VSHUFI64X2 $ACAC, Z13, Z13, zPickNibbles
#define START_ROW(size) \
	IMUL3Q $(size), blocks+32(FP), rSecond; \
	LEAQ AHEAD(rWeights)(rSecond*1), rNext; \
	XORL AX, AX; CMPQ rRows, $1; CMOVQEQ AX, rSecond
#define PREFETCH(size) PREFETCHT0 (rNext); PREFETCHT0 (size)(rNext); ADDQ $(2*size), rNext
#define NEXT_ROW ADDQ rSecond, rWeights; ADDQ $8, rOutAt; SUBQ $2, rRows

#define ADD_BIASED(in, sums) \
	VBROADCASTI64X4 narrowInput_Q(in)(rQuantsAt*1), Z10; \
	VBROADCASTI64X4 narrowInput_Unbias(in)(rQuantsAt*1), zProducts; \
	VPDPBUSD Z10, vQuants, zProducts; VCVTDQ2PS zProducts, zProducts; \
	VMULPS.BCST (in)(rScaleAt*1), vD, Z10; \
	VFMADD231PS zProducts, Z10, sums

// WRITE_OUTPUT is SUM8 on both halves. The second row's result goes first, to the first's place if there is no second.
#define WRITE_OUTPUT(n, in, even, odd, x) \
	VADDPS odd, even, Z10; SUM_QUARTERS(Z10, Z11); SUM_FOURS(Z10, Z11); \
	VEXTRACTF32X4 $2, Z10, X11; \
	MOVQ (n*Cell__size+Cell_Out)(rCells), R13; ADDQ rOutAt, R13; \
	XORL AX, AX; TESTQ rSecond, rSecond; SETNE AX; \
	VMOVSS X11, (R13)(AX*4); VMOVSS X10, (R13)

#define LOAD_D VPBROADCASTW (rWeights), Y9; VPBROADCASTW (rWeights)(rSecond*1), kSecondRow, Y9; VCVTPH2PS Y9, vD
#define NIBBLES(at) \
	VBROADCASTI32X4 at(rWeights), vQuants; VBROADCASTI32X4 at(rWeights)(rSecond*1), kSecondRow, vQuants; \
	VGF2P8AFFINEQB $0, zPickNibbles, vQuants, vQuants

#define DECODE_Q80 \
	LOAD_D; VMOVDQU Q80_QUANTS(rWeights), Y8; VINSERTI64X4 $1, Q80_QUANTS(rWeights)(rSecond*1), Z8, Z8; \
	VPXORQ zSignBits, Z8, vQuants
#define DECODE_Q40 LOAD_D; NIBBLES(Q40_NIBBLES)
#define DECODE_MXFP4 \
	LOAD_EXPONENT; MOVBLZX (rWeights)(rSecond*1), R13; VBROADCASTSS fp4Tables_Scales(rFP4)(R13*4), kSecondRow, vD; \
	FP4_QUANTS
MULTIPLY(·multiplyQ80AVX512, SETUP, Q80_SIZE, DECODE_Q80, ONE_SUM, ADD_BIASED)
MULTIPLY(·multiplyQ40AVX512, SETUP, Q40_SIZE, DECODE_Q40, ONE_SUM, ADD_BIASED)
MULTIPLY(·multiplyMXFP4AVX512, SETUP_MXFP4, MXFP4_SIZE, DECODE_MXFP4, TWO_SUMS, ADD_BIASED)
