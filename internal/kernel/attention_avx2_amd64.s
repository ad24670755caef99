// Attention for AVX2, and the delta net, with the loops of attention_amd64.h and delta_amd64.h, and the short functions that AVX-512 uses too.

#define EITHER(avx2, avx512) avx2

#define FOUR_VECTORS(F) F(0, Y0, X0); F(1, Y1, X1); F(2, Y2, X2); F(3, Y3, X3)
#define NEXT_FOUR_VECTORS(F) F(4, Y4, X4); F(5, Y5, X5); F(6, Y6, X6); F(7, Y7, X7)
#define NEXT_SIX_VECTORS(F) F(8, Y8, X8); F(9, Y9, X9); F(10, Y10, X10); F(11, Y11, X11); F(12, Y12, X12); F(13, Y13, X13)

// SUM_PRODUCTS adds the halves of each of V0 to V3, and then neighbours twice.
#define SETUP_PRODUCTS
#define FOLD(a, b) VPERM2F128 $0x20, b, a, Y4; VPERM2F128 $0x31, b, a, a; VADDPS Y4, a, a
#define SUM_PRODUCTS \
	FOLD(Y0, Y2); FOLD(Y1, Y3); \
	VHADDPS Y1, Y0, Y0; VHADDPS Y0, Y0, Y0; \
	VPERMPD $0x08, Y0, Y0

#include "attention_amd64.h"
#include "delta_amd64.h"

#define rIn SI
TEXT ·roundToHalves(SB), NOSPLIT, $0-32
	MOVQ out_base+0(FP), rOut
	MOVQ in+24(FP), rIn
	XORL rAt, rAt
eight:
	VMOVUPS (rIn)(rAt*4), Y0
	ROUND(Y0, X0)
	VMOVUPS Y0, (rOut)(rAt*4)
	ADDQ    $8, rAt
	CMPQ    rAt, out_len+8(FP)
	JNE     eight
	VZEROUPPER
	RET

TEXT ·fromHalf(SB), NOSPLIT, $0-12
	MOVWLZX   half+0(FP), AX
	VMOVD     AX, X0
	VCVTPH2PS X0, X0
	VMOVSS    X0, ret+8(FP)
	RET

#define xKeep X1
#define yKeep Y1
#define xAdd X2
#define yAdd Y2
TEXT ·blend(SB), NOSPLIT, $0-56
	MOVQ         sums_base+0(FP), rOut
	MOVQ         sums_len+8(FP), rCount
	MOVQ         others_base+24(FP), rIn
	VBROADCASTSS keep+48(FP), yKeep
	VBROADCASTSS add+52(FP), yAdd
next:
	TESTQ       $7, rCount
	JNZ         one
	SUBQ        $8, rCount
	JLT         done
	VMULPS      (rIn)(rCount*4), yAdd, Y0
	VFMADD231PS (rOut)(rCount*4), yKeep, Y0
	VMOVUPS     Y0, (rOut)(rCount*4)
	JMP         next
one:
	DECQ        rCount
	VMULSS      (rIn)(rCount*4), xAdd, X0
	VFMADD231SS (rOut)(rCount*4), xKeep, X0
	VMOVSS      X0, (rOut)(rCount*4)
	JMP         next
done:
	VZEROUPPER
	RET

#define rBias BX
#define yScale Y1
#define yHighest Y2
TEXT ·lower(SB), NOSPLIT, $0-48
	MOVQ         scores_base+0(FP), rOut
	MOVQ         scores_len+8(FP), rCount
	MOVQ         bias+24(FP), rBias
	VBROADCASTSS scale+32(FP), yScale
	VBROADCASTSS highest+36(FP), yHighest
	ANDQ         $-8, rCount
	XORL         rAt, rAt
	JMP          check
eight:
	VMULPS  (rOut)(rAt*4), yScale, Y0
	VADDPS  (rBias)(rAt*4), Y0, Y0
	VCMPPS  $1, Y0, yHighest, Y3
	VTESTPS Y3, Y3
	JNE     done
	VSUBPS  yHighest, Y0, Y0
	VMOVUPS Y0, (rOut)(rAt*4)
	ADDQ    $8, rAt
check:
	CMPQ rAt, rCount
	JNE  eight
done:
	MOVQ rAt, ret+40(FP)
	VZEROUPPER
	RET
