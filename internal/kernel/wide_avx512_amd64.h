// What the AVX-512 decoders share. A vector is 64 weights.

#include "wide_amd64.h"

// SPREAD_SETUP makes Z16 to Z19 the indices that give each pair of weights in a
// vector its scale, where 1<<shift pairs share one.
#define SPREAD_SETUP(shift) \
	VMOVDQU64 ·counting(SB), Z16; \
	SPLAT(0x00200020, Z1); \
	VPADDW Z1, Z16, Z17; VPADDW Z1, Z17, Z18; VPADDW Z1, Z18, Z19; \
	VPSRLW $(shift), Z16, Z16; VPSRLW $(shift), Z17, Z17; VPSRLW $(shift), Z18, Z18; VPSRLW $(shift), Z19, Z19

// SCALED adds pairs of products, times their scales, to Z0.
#define SCALED(spread, z) VPERMW Z4, spread, Z7; VPDPWSSD Z7, z, Z0
#define MULTIPLY(j, spread, z) VPMADDUBSW (64*j)(DX), z, z; SCALED(spread, z)

// LANES runs a decoder with USE, and folds the sixteen lanes into ggml's eight.
#define LANES(DECODE, USE) \
	VPXOR X0, X0, X0; \
	DECODE(USE); \
	VEXTRACTI64X4 $1, Z0, Y1; VPADDD Y1, Y0, Y0

// STORE_BIASED stores what goes with quants that are 1<<shift too large.
#define STORE_BIASED(shift) \
	VPMOVSXWD Y4, Z1; VMOVDQU64 Z1, unpacked_Scales(DI); \
	STORE_TERMS(shift, Y4); \
	VMOVSS X5, unpacked_D(DI)
