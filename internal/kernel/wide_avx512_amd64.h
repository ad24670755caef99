// What the AVX-512 decoders share. A vector is 64 weights, and USE also gets its spreading indices.

#include "wide_amd64.h"

// SPREAD_SETUP makes Z16 to Z19 the indices that give each pair of weights in a
// vector its scale, one of sixteen.
#define SPREAD_SETUP \
	VMOVDQU64 ·counting(SB), Z16; \
	SPLAT(0x00200020, Z1); \
	VPADDW Z1, Z16, Z17; VPADDW Z1, Z17, Z18; VPADDW Z1, Z18, Z19; \
	VPSRLW $3, Z16, Z16; VPSRLW $3, Z17, Z17; VPSRLW $3, Z18, Z18; VPSRLW $3, Z19, Z19

// SCALED adds pairs of products, times their scales, to Z0.
#define SCALED(spread, z) VPERMW Z4, spread, Z7; VPDPWSSD Z7, z, Z0
#define MULTIPLY(j, spread, z) VPMADDUBSW (64*j)(DX), z, z; SCALED(spread, z)

// LANES runs a decoder with USE, and folds the sixteen lanes into ggml's eight.
#define LANES(DECODE, USE) \
	VPXOR X0, X0, X0; \
	DECODE(USE); \
	VEXTRACTI64X4 $1, Z0, Y1; VPADDD Y1, Y0, Y0

#define SIX_BITS_SETUP VBROADCASTI64X4 ·sixBits(SB), Z10; VBROADCASTI64X4 ·sixBits+32(SB), Z11; VBROADCASTI64X4 ·sixBits+64(SB), Z12
#define STORE_SCALES VPMOVSXWD Y4, Z1; VMOVDQU64 Z1, unpacked_Scales(DI)
