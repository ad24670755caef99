// Attention for AVX-512, and the delta net, with the loops of attention_amd64.h and delta_amd64.h.

#define EITHER(avx2, avx512) avx512

#define FIRST_AND_THIRD(F, at) F(0, rKey0, Z0, Z8, at); F(1, rKey1, Z1, Z9, at); F(2, rKey2, Z2, Z10, at); F(3, rKey3, Z3, Z11, at)
#define SECOND_AND_FOURTH(F, at) F(0, rKey0, Z4, Z8, at); F(1, rKey1, Z5, Z9, at); F(2, rKey2, Z6, Z10, at); F(3, rKey3, Z7, Z11, at)
#define FOUR_SUMS(F) F(0, Z0, Y0); F(1, Z1, Y1); F(2, Z2, Y2); F(3, Z3, Y3)
#define NEXT_FOUR_SUMS(F) F(4, Z4, Y4); F(5, Z5, Y5); F(6, Z6, Y6); F(7, Z7, Y7)
#define NEXT_SIX_SUMS(F) F(8, Z8, Y8); F(9, Z9, Y9); F(10, Z10, Y10); F(11, Z11, Y11); F(12, Z12, Y12); F(13, Z13, Y13)

// STORE_SCORES adds each key's two sums, and halves that four times.
#define zEveryFourth Z16 // the lanes 0, 4, 8 and 12
#define SETUP_SCORES MOVL $0x0c080400, AX; VMOVD AX, X0; VPMOVZXBD X0, X16
#define FOLD(low, high, a, b) VSHUFF32X4 $low, b, a, Z4; VSHUFF32X4 $high, b, a, a; VADDPS Z4, a, a
#define STORE_SCORES \
	VADDPS Z4, Z0, Z0; VADDPS Z5, Z1, Z1; VADDPS Z6, Z2, Z2; VADDPS Z7, Z3, Z3; \
	FOLD(0x44, 0xee, Z0, Z1); FOLD(0x44, 0xee, Z2, Z3); FOLD(ACAC, BDBD, Z0, Z2); \
	SUM_FOURS(Z0, Z4); \
	VPERMPS Z0, zEveryFourth, Z0; \
	VMOVUPS X0, (rOut)

#include "attention_amd64.h"
#include "delta_amd64.h"
