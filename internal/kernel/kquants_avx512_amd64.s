// Q4_K, Q5_K and Q6_K for AVX-512. The first two have their dot in pairs_avx512_amd64.s.

#include "wide_avx512_amd64.h"

#define STORE_QUANTS(j, spread, z) VMOVDQU64 z, (64*j)(DI)

// Q4_K: after the scales, each 32 bytes hold 32 weights in their low nibbles and the next 32 in their high ones.
#define SETUP_Q4K HALVES(LOW_NIBBLE, HIGH_NIBBLE, Z20); SIX_BITS_SETUP
#define NIBBLES(at) VBROADCASTI64X4 (at)(SI), Z1; VGF2P8AFFINEQB $0, Z20, Z1, Z1
#define SCALES_AND_MINIMUMS VBROADCASTI128 (SI), Y4; SIX_BITS(Y4, Y10, Y11, Y12, Y4)
#define DECODE_Q4K(USE) \
	SCALES_AND_MINIMUMS; \
	NIBBLES(16); USE(0, Z16, Z1); \
	NIBBLES(48); USE(1, Z17, Z1); \
	NIBBLES(80); USE(2, Z18, Z1); \
	NIBBLES(112); USE(3, Z19, Z1)

#define STORE_WITH_MINIMUMS(DECODE) \
	DECODE(STORE_QUANTS); \
	VPMOVZXWQ X4, Z1; VMOVDQU64 Z1, unpacked_Scales(DI); \
	VEXTRACTI128 $1, Y4, unpacked_Terms(DI); \
	STORE_HALVES

// Q5_K: the same after 32 bytes whose bit n is the fifth bit of the n-th 32 weights.
#define SETUP_Q5K \
	SETUP_Q4K; SPLAT(0x10101010, Z21); HALVES(0x0101010101010101, 0x0202020202020202, Z22); \
	VPSLLQ $2, Z22, Z23; VPSLLQ $4, Z22, Z24; VPSLLQ $6, Z22, Z25
#define FIVE_BITS(at, bit) NIBBLES(at); VPTESTMB bit, Z2, K1; VPADDB Z21, Z1, K1, Z1
#define DECODE_Q5K(USE) \
	SCALES_AND_MINIMUMS; \
	VBROADCASTI64X4 16(SI), Z2; \
	FIVE_BITS(48, Z22); USE(0, Z16, Z1); \
	FIVE_BITS(80, Z23); USE(1, Z17, Z1); \
	FIVE_BITS(112, Z24); USE(2, Z18, Z1); \
	FIVE_BITS(144, Z25); USE(3, Z19, Z1)

// Q6_K: each 128 weights have 64 bytes of nibbles, the low ones first, and 32
// bytes with two more bits for each 32 weights. Sixteen signed scales and a half follow.
#define TOP_BITS(n) (0x01020000<<(2*n)) // the matrix that moves the n-th two bits above a nibble
#define SETUP_Q6K \
	SPREAD_SETUP; SPLAT(0x0f0f0f0f, Z13); \
	HALVES(TOP_BITS(0), TOP_BITS(1), Z20); HALVES(TOP_BITS(2), TOP_BITS(3), Z21)
#define JOIN_BITS(matrix) VGF2P8AFFINEQB $0, matrix, Z3, Z1; VPTERNLOGD $0xf8, Z13, Z2, Z1
#define LOW_SIXES(half) VMOVDQU64 (64*half)(SI), Z2; VBROADCASTI64X4 (128+32*half)(SI), Z3; JOIN_BITS(Z20)
#define HIGH_SIXES VPSRLW $4, Z2, Z2; JOIN_BITS(Z21)
#define DECODE_Q6K(USE) \
	VPMOVSXBW 192(SI), Y4; \
	LOW_SIXES(0); USE(0, Z16, Z1); \
	HIGH_SIXES; USE(1, Z17, Z1); \
	LOW_SIXES(1); USE(2, Z18, Z1); \
	HIGH_SIXES; USE(3, Z19, Z1)

#define PRODUCTS_Q6K LANES(DECODE_Q6K, MULTIPLY); UNBIAS_Q6K(Y4); ADD_LANES(208)
#define STORE_Q6K DECODE_Q6K(STORE_QUANTS); STORE_SCALES; HALF(208); STORE_BIASED(5)

TEXT ·dotQ6KAVX512(SB), NOSPLIT, $0-48
	SETUP_Q6K
	DOT(210, LINES4, PRODUCTS_Q6K, SUM_LANES)

TEXT ·unpackQ4KAVX512(SB), NOSPLIT, $0-48
	SETUP_Q4K
	UNPACK(144, LINES3, STORE_WITH_MINIMUMS(DECODE_Q4K))

TEXT ·unpackQ5KAVX512(SB), NOSPLIT, $0-48
	SETUP_Q5K
	UNPACK(176, LINES3, STORE_WITH_MINIMUMS(DECODE_Q5K))

TEXT ·unpackQ6KAVX512(SB), NOSPLIT, $0-48
	SETUP_Q6K
	UNPACK(210, LINES4, STORE_Q6K)
