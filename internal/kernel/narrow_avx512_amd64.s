// Q8_0, Q4_0 and MXFP4 for AVX-512. A vector holds a block of two rows, the
// second DX bytes after the first; an odd last row is its own second. Decoders
// leave the unsigned quants in Z8 and the scales in Z9.

#include "narrow_amd64.h"

#define ONE(F, x) F(0, R8, Z0, Z1, x)
#define FOUR(F, x) ONE(F, x); F(1, R9, Z2, Z3, x); F(2, R10, Z4, Z5, x); F(3, R11, Z6, Z7, x)

// R14 runs ahead through the rows in memory's own order.
#define START_ROW(size) \
	IMUL3Q $(size), blocks+32(FP), DX; \
	LEAQ AHEAD(SI)(DX*1), R14; \
	XORL AX, AX; CMPQ CX, $1; CMOVQEQ AX, DX
#define PREFETCH(size) PREFETCHT0 (R14); PREFETCHT0 (size)(R14); ADDQ $(2*size), R14
#define NEXT_ROW ADDQ DX, SI; ADDQ $8, R12; SUBQ $2, CX

#define ADD(in, sums) \
	VBROADCASTI64X4 narrowInput_Q(in)(AX*1), Z10; \
	VBROADCASTI64X4 narrowInput_Unbias(in)(AX*1), Z11; \
	VPDPBUSD Z10, Z8, Z11; VCVTDQ2PS Z11, Z11; \
	VMULPS.BCST (in)(BX*1), Z9, Z10; \
	VFMADD231PS Z11, Z10, sums

// WRITE_OUTPUT is SUM8 on both halves. The second row's result goes first, to the first's place if there is no second.
#define WRITE_OUTPUT(n, in, even, odd, x) \
	VADDPS odd, even, Z10; \
	VSHUFF32X4 $0xb1, Z10, Z10, Z11; VADDPS Z11, Z10, Z10; \
	SUM_FOURS(Z10, Z11); \
	VEXTRACTF32X4 $2, Z10, X11; \
	MOVQ (n*Cell__size+Cell_Out)(DI), R13; ADDQ R12, R13; \
	XORL AX, AX; TESTQ DX, DX; SETNE AX; \
	VMOVSS X11, (R13)(AX*4); VMOVSS X10, (R13)

// K1 selects the second row among sixteen lanes.
#define SETUP \
	MOVL $0xff00, AX; KMOVW AX, K1; SPLAT(0x80808080, Z12); \
	HALVES(LOW_NIBBLE, HIGH_NIBBLE, Z13); VSHUFI64X2 $0x88, Z13, Z13, Z13

#define HALF VPBROADCASTW (SI), Y9; VPBROADCASTW (SI)(DX*1), K1, Y9; VCVTPH2PS Y9, Z9
#define NIBBLES(at) \
	VBROADCASTI32X4 at(SI), Z8; VBROADCASTI32X4 at(SI)(DX*1), K1, Z8; \
	VGF2P8AFFINEQB $0, Z13, Z8, Z8

// Q8_0: a half and 32 signed bytes.
#define DECODE_Q80 HALF; VMOVDQU 2(SI), Y8; VINSERTI64X4 $1, 2(SI)(DX*1), Z8, Z8; VPXORQ Z12, Z8, Z8

// Q4_0: a half and 16 bytes, with the first 16 weights in the low nibbles.
#define DECODE_Q40 HALF; NIBBLES(2)

// MXFP4: an exponent and the same nibbles.
#define DECODE_MXFP4 \
	MOVBLZX (SI), R13; VBROADCASTSS fp4Tables_Scales(R15)(R13*4), Z9; \
	MOVBLZX (SI)(DX*1), R13; VBROADCASTSS fp4Tables_Scales(R15)(R13*4), K1, Z9; \
	NIBBLES(1); VPSHUFB Z8, Z14, Z8

TEXT ·multiplyQ80AVX512(SB), NOSPLIT, $8-64
	SETUP
	MULTIPLY(34, DECODE_Q80, ONE_SUM, ADD)

TEXT ·multiplyQ40AVX512(SB), NOSPLIT, $8-64
	SETUP
	MULTIPLY(18, DECODE_Q40, ONE_SUM, ADD)

TEXT ·multiplyMXFP4AVX512(SB), NOSPLIT, $8-64
	SETUP
	MOVQ fp4+56(FP), R15
	VBROADCASTI32X4 fp4Tables_Values(R15), Z14
	MULTIPLY(17, DECODE_MXFP4, TWO_SUMS, ADD)
