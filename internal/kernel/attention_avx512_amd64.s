// Attention for AVX-512, and the delta net, with the loops of attention_amd64.h and delta_amd64.h.

#define EITHER(avx2, avx512) avx512

#define FOUR_VECTORS(F) F(0, Z0, Y0); F(1, Z1, Y1); F(2, Z2, Y2); F(3, Z3, Y3)
#define NEXT_FOUR_VECTORS(F) F(4, Z4, Y4); F(5, Z5, Y5); F(6, Z6, Y6); F(7, Z7, Y7)
#define NEXT_SIX_VECTORS(F) F(8, Z8, Y8); F(9, Z9, Y9); F(10, Z10, Y10); F(11, Z11, Y11); F(12, Z12, Y12); F(13, Z13, Y13)

// SUM_PRODUCTS halves each of V0 to V3 four times.
#define zEveryFourth Z16 // the lanes 0, 4, 8 and 12
#define SETUP_PRODUCTS MOVL $0x0c080400, AX; VMOVD AX, X0; VPMOVZXBD X0, X16
#define FOLD(low, high, a, b) VSHUFF32X4 $low, b, a, Z4; VSHUFF32X4 $high, b, a, a; VADDPS Z4, a, a
#define SUM_PRODUCTS \
	FOLD(0x44, 0xee, Z0, Z1); FOLD(0x44, 0xee, Z2, Z3); FOLD(ACAC, BDBD, Z0, Z2); \
	SUM_FOURS(Z0, Z4); \
	VPERMPS Z0, zEveryFourth, Z0

#include "attention_amd64.h"
#include "delta_amd64.h"
