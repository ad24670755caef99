// Q4_K, Q5_K and Q6_K for AVX-512. blocks.h has their layout, and wide_amd64.h the loops.
// The first two have their dot in pairs_avx512_amd64.s.
//
// 32 bytes are loaded into both halves of a vector, and VGF2P8AFFINEQB picks other bits from each half.

#include "wide_avx512_amd64.h"

#define MULTIPLY(j, spread) TIMES((64*j)(rInput), spread)
#define STORE_QUANTS(j, spread) VMOVDQU64 zQuants, (64*j)(rOut)
#define STORE_WITH_MINIMUMS(DECODE) \
	DECODE(STORE_QUANTS); \
	VPMOVZXWQ xScales, Z1; VMOVDQU64 Z1, unpacked_Scales(rOut); \
	VEXTRACTI128 $1, yScales, unpacked_Terms(rOut); \
	STORE_D_AND_DMIN

// Q4_K and Q5_K are only unpacked here, so USE needs no spread. yScales has eight scales and eight minimums.
#define zPickNibbles Z20
#define SETUP_Q4K HALVES(LOW_NIBBLE, HIGH_NIBBLE, zPickNibbles); SETUP_SIX_BITS
#define NIBBLES(at) VBROADCASTI64X4 (at)(rWeights), zQuants; VGF2P8AFFINEQB $0, zPickNibbles, zQuants, zQuants
#define FOURS(USE, j) NIBBLES(Q4K_NIBBLES+32*j); USE(j, 0)
#define DECODE_Q4K(USE) SCALES_THEN_MINIMUMS; FOURS(USE, 0); FOURS(USE, 1); FOURS(USE, 2); FOURS(USE, 3)
UNPACK(·unpackQ4KAVX512, 0, SETUP_Q4K, Q4K_SIZE, LINES3, STORE_WITH_MINIMUMS(DECODE_Q4K))

// Q5_K adds 16 where a fifth bit is set. Z22 to Z25 select the bits of the four vectors.
#define zFifthBits Z2
#define zSixteen Z21
#define SETUP_Q5K \
	SETUP_Q4K; SPLAT(0x10101010, zSixteen); HALVES(0x0101010101010101, 0x0202020202020202, Z22); \
	VPSLLQ $2, Z22, Z23; VPSLLQ $4, Z22, Z24; VPSLLQ $6, Z22, Z25
#define FIVES(USE, j, bits) \
	NIBBLES(Q5K_NIBBLES+32*j); VPTESTMB bits, zFifthBits, K1; VPADDB zSixteen, zQuants, K1, zQuants; USE(j, 0)
#define DECODE_Q5K(USE) \
	SCALES_THEN_MINIMUMS; \
	VBROADCASTI64X4 Q5K_HIGH(rWeights), zFifthBits; \
	FIVES(USE, 0, Z22); FIVES(USE, 1, Z23); FIVES(USE, 2, Z24); FIVES(USE, 3, Z25)
UNPACK(·unpackQ5KAVX512, 0, SETUP_Q5K, Q5K_SIZE, LINES3, STORE_WITH_MINIMUMS(DECODE_Q5K))

#define zNibbles Z2
#define zTopBits Z3
#define zPickForLow Z20  // the top bits that go with low nibbles
#define zPickForHigh Z21
#define TOP_BITS(n) (0x01020000<<(2*n)) // the matrix that moves the n-th two bits above a nibble
#define SETUP_Q6K \
	SETUP_SPREADS; SPLAT(0x0f0f0f0f, zNibbleMask); \
	HALVES(TOP_BITS(0), TOP_BITS(1), zPickForLow); HALVES(TOP_BITS(2), TOP_BITS(3), zPickForHigh)
#define JOIN_BITS(pick) VGF2P8AFFINEQB $0, pick, zTopBits, zQuants; OR_MASKED(zNibbleMask, zNibbles, zQuants)
#define SIXES(USE, j, spreadLow, spreadHigh) \
	VMOVDQU64 (32*j)(rWeights), zNibbles; VBROADCASTI64X4 (Q6K_HIGH+16*j)(rWeights), zTopBits; \
	JOIN_BITS(zPickForLow); USE(j, spreadLow); \
	VPSRLW $4, zNibbles, zNibbles; JOIN_BITS(zPickForHigh); USE((j+1), spreadHigh)
#define DECODE_Q6K(USE) \
	VPMOVSXBW Q6K_SCALES(rWeights), yScales; \
	SIXES(USE, 0, zSpread0, zSpread1); SIXES(USE, 2, zSpread2, zSpread3)
DOT(·dotQ6KAVX512, 0, SETUP_Q6K, Q6K_SIZE, LINES4, PRODUCTS_Q6K(yScales), SUM_LANES)
UNPACK(·unpackQ6KAVX512, 0, SETUP_Q6K, Q6K_SIZE, LINES4, STORE_Q6K)
