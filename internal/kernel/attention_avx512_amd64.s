// Attention for AVX-512.

#define VECTOR 64
#define V0 Z0
#define V1 Z1
#define V2 Z2
#define V3 Z3
#define V4 Z4
#define V5 Z5
#define V6 Z6
#define V7 Z7
#define V8 Z8
#define V9 Z9
#define V10 Z10
#define V11 Z11
#define V12 Z12
#define V13 Z13
#define H0 Y0
#define H1 Y1
#define H2 Y2
#define H3 Y3
#define H4 Y4
#define H5 Y5
#define H6 Y6
#define H7 Y7

// STORE_SCORES sums each of V0 to V3 by halving it four times.
#define FOLD(low, high, a, b) VSHUFF32X4 $low, b, a, Z4; VSHUFF32X4 $high, b, a, a; VADDPS Z4, a, a
#define STORE_SCORES \
	FOLD(0x44, 0xee, Z0, Z1); FOLD(0x44, 0xee, Z2, Z3); FOLD(0x88, 0xdd, Z0, Z2); \
	SUM_FOURS(Z0, Z4); \
	VPERMPS Z0, Z14, Z0; \
	VMOVUPS X0, (DI)

#include "attention_amd64.h"

TEXT ·widenAVX512(SB), NOSPLIT, $0-56
	WIDEN

TEXT ·scoreAVX512(SB), NOSPLIT, $0-40
	MOVL      $0x0c080400, AX // the first of every four lanes
	VMOVD     AX, X14
	VPMOVZXBD X14, X14
	SCORE

TEXT ·mixAVX512(SB), NOSPLIT, $0-56
	MIX
