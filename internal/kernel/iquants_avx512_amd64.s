// The IQ2 and IQ3 types for AVX-512. Their decoders give USE magnitudes, with
// the signs in K1. BX is the grid. Every block starts with its scale as a half.

#include "wide_avx512_amd64.h"

#define SETUP \
	MOVQ grid+40(FP), BX; \
	SPREAD_SETUP; \
	SPLAT(0x00400040, Z20); SPLAT(0x00800080, Z21); SPLAT(0x01000100, Z22); SPLAT(0x02000200, Z23); \
	SPLAT(0x001e001e, Z24); SPLAT(0x00010001, Z25); SPLAT(0x40404040, Z27); \
	MOVQ $0x010204081020407f, AX; VPBROADCASTQ AX, Z26; \
	MOVQ $0x0015000e00070000, AX; VPBROADCASTQ AX, Z28; \
	VMOVDQU64 grid_Levels(BX), Z29; \
	VMOVDQU64 grid_Order(BX), Z30; \
	VMOVDQU grid_ScaleBits(BX), Y13; \
	VPXORQ Z31, Z31, Z31

// AMONGn looks up the 32 indices in Z2 among n points from byte at on. A permute
// reaches 64 points, and K2 to K6 hold the higher bits of the indices. Lanes that
// a permute's mask leaves out keep their index for the next one.
#define AMONG64(at, mask, to) VMOVDQU64 (at)(BX), Z7; VPERMI2W (at+64)(BX), Z7, mask, to
#define AMONG128(at, to) VMOVDQA64 Z2, to; AMONG64(at, K2, to); AMONG64(at+128, K3, to)
#define AMONG256(at, to) AMONG128(at, to); AMONG128(at+256, Z8); VMOVDQU16 Z8, K4, to
#define AMONG512(at, to) AMONG256(at, to); AMONG256(at+512, Z9); VMOVDQU16 Z9, K5, to
#define AMONG1024(at, to) AMONG512(at, to); AMONG512(at+1024, Z10); VMOVDQU16 Z10, K6, to

// POINTSn leaves in Z3 the points of the indices in Z2, dealt out to the lanes.
#define BITS8 VPTESTNMW Z20, Z2, K2; VPTESTMW Z20, Z2, K3; VPTESTMW Z21, Z2, K4
#define POINTS(AMONG) BITS8; AMONG(grid_Points, Z3); VPERMW Z3, Z30, Z3
#define POINTS256 POINTS(AMONG256)
#define POINTS512 VPTESTMW Z22, Z2, K5; POINTS(AMONG512)
#define POINTS1024 VPTESTMW Z22, Z2, K5; VPTESTMW Z23, Z2, K6; POINTS(AMONG1024)

// WEIGHTS expands the points of vector j. Its signs are in the 32 bytes at offset at of p.
#define WEIGHTS(USE, j, spread, at, p) \
	VMOVDQU64 (grid_Fields+64*j)(BX), Z1; VPMULTISHIFTQB Z3, Z1, Z1; VPERMB Z29, Z1, Z1; \
	KMOVQ (at+8*j)(p), K1; \
	USE(j, spread, Z1)
#define FIRST_HALF(USE, at, p) WEIGHTS(USE, 0, Z16, at, p); WEIGHTS(USE, 1, Z17, at, p)
#define SECOND_HALF(USE, at, p) WEIGHTS(USE, 2, Z18, at, p); WEIGHTS(USE, 3, Z19, at, p)

// ODD_SCALES picks four bits s from Y4 for each 16 weights, and makes them 2s+1.
#define ODD_SCALES VPMULTISHIFTQB Y4, Y13, Y4; VPTERNLOGD $0xea, Y25, Y24, Y4

// EIGHTH_SIGNS completes the seven signs in each word of Z6 to an even number, and puts them on the stack.
#define EIGHTH_SIGNS VGF2P8AFFINEQB $0, Z26, Z6, Z6; VPMOVWB Z6, Y6; VMOVDQU Y6, (SP)

// SIGNS_AND_SCALES takes in each 64-bit lane of Z6 four times seven signs and a scale.
#define SIGNS_AND_SCALES \
	VPMOVQD Z6, Y4; ODD_SCALES; \
	VPMULTISHIFTQB Z6, Z28, Z6; EIGHTH_SIGNS

// IQ2_XXS: for each 32 weights, four indices, and then signs and scale.
#define DECODE_IQ2XXS(USE) \
	VMOVDQU64 2(SI), Z2; VPSRLQ $32, Z2, Z6; SIGNS_AND_SCALES; \
	VPMOVQD Z2, Y2; VPMOVZXBW Y2, Z2; POINTS256; \
	FIRST_HALF(USE, 0, SP); SECOND_HALF(USE, 0, SP)

// IQ2_XS: 32 words of an index under seven signs, and 16 scales.
#define DECODE_IQ2XS(USE) \
	VMOVDQU64 2(SI), Z2; VPSRLW $9, Z2, Z6; EIGHTH_SIGNS; \
	VPBROADCASTQ 66(SI), Y4; ODD_SCALES; \
	POINTS512; \
	FIRST_HALF(USE, 0, SP); SECOND_HALF(USE, 0, SP)

// IQ2_S: 32 indices, the signs, two more bits for each index, and 16 scales.
#define SETUP_IQ2S SETUP; VMOVDQU64 ·counting(SB), Z11; VPSLLW $9, Z11, Z11; VPORQ Z22, Z23, Z12
#define DECODE_IQ2S(USE) \
	VPBROADCASTQ 74(SI), Y4; ODD_SCALES; \
	VPMOVZXBW 2(SI), Z2; VPMULTISHIFTQB.BCST 66(SI), Z11, Z6; VPTERNLOGD $0xf8, Z12, Z6, Z2; \
	POINTS1024; \
	FIRST_HALF(USE, 34, SI); SECOND_HALF(USE, 34, SI)

// IQ3_XXS: 64 indices, and signs and scale for each 32 weights.
#define DECODE_IQ3XXS(USE) \
	VPMOVZXDQ 66(SI), Z6; SIGNS_AND_SCALES; \
	VPMOVZXBW 2(SI), Z2; POINTS256; FIRST_HALF(USE, 0, SP); \
	VPMOVZXBW 34(SI), Z2; POINTS256; SECOND_HALF(USE, 0, SP)

// IQ3_S: 64 indices, one more bit for each, the signs, and 8 scales.
#define DECODE_IQ3S(USE) \
	VPBROADCASTD 106(SI), Y4; ODD_SCALES; \
	VPMOVZXBW 2(SI), Z2; KMOVD 66(SI), K5; POINTS(AMONG512); FIRST_HALF(USE, 74, SI); \
	VPMOVZXBW 34(SI), Z2; KMOVD 70(SI), K5; POINTS(AMONG512); SECOND_HALF(USE, 74, SI)

// dot moves the signs to the input, and unpack adds 64 to the signed weights.
#define MULTIPLY_SIGNED(j, spread, z) \
	VMOVDQU64 (64*j)(DX), Z6; VPSUBB Z6, Z31, K1, Z6; \
	VPMADDUBSW Z6, z, z; SCALED(spread, z)
#define STORE_SIGNED(j, spread, z) VPADDB z, Z27, Z6; VPSUBB z, Z27, K1, Z6; VMOVDQU64 Z6, (64*j)(DI)

#define PRODUCTS(DECODE) LANES(DECODE, MULTIPLY_SIGNED); ADD_LANES(0)
#define FINISH SUM_LANES; VMULSS grid_Unit(BX), X14, X14
#define STORE(DECODE) DECODE(STORE_SIGNED); STORE_SCALES; HALF(0); VMULSS grid_Unit(BX), X5, X5; STORE_BIASED(6)

TEXT ·dotIQ2XXSAVX512(SB), NOSPLIT, $32-48
	SETUP
	DOT(66, LINES2, PRODUCTS(DECODE_IQ2XXS), FINISH)

TEXT ·dotIQ2XSAVX512(SB), NOSPLIT, $32-48
	SETUP
	DOT(74, LINES2, PRODUCTS(DECODE_IQ2XS), FINISH)

TEXT ·dotIQ2SAVX512(SB), NOSPLIT, $0-48
	SETUP_IQ2S
	DOT(82, LINES2, PRODUCTS(DECODE_IQ2S), FINISH)

TEXT ·dotIQ3XXSAVX512(SB), NOSPLIT, $32-48
	SETUP
	DOT(98, LINES2, PRODUCTS(DECODE_IQ3XXS), FINISH)

TEXT ·dotIQ3SAVX512(SB), NOSPLIT, $0-48
	SETUP
	DOT(110, LINES2, PRODUCTS(DECODE_IQ3S), FINISH)

TEXT ·unpackIQ2XXSAVX512(SB), NOSPLIT, $32-48
	SETUP
	UNPACK(66, LINES2, STORE(DECODE_IQ2XXS))

TEXT ·unpackIQ2XSAVX512(SB), NOSPLIT, $32-48
	SETUP
	UNPACK(74, LINES2, STORE(DECODE_IQ2XS))

TEXT ·unpackIQ2SAVX512(SB), NOSPLIT, $0-48
	SETUP_IQ2S
	UNPACK(82, LINES2, STORE(DECODE_IQ2S))

TEXT ·unpackIQ3XXSAVX512(SB), NOSPLIT, $32-48
	SETUP
	UNPACK(98, LINES2, STORE(DECODE_IQ3XXS))

TEXT ·unpackIQ3SAVX512(SB), NOSPLIT, $0-48
	SETUP
	UNPACK(110, LINES2, STORE(DECODE_IQ3S))
