// Attention for AVX2, and the short loops that both widths use.

#define VECTOR 32
#define V0 Y0
#define V1 Y1
#define V2 Y2
#define V3 Y3
#define V4 Y4
#define V5 Y5
#define V6 Y6
#define V7 Y7
#define V8 Y8
#define V9 Y9
#define V10 Y10
#define V11 Y11
#define V12 Y12
#define V13 Y13
#define H0 X0
#define H1 X1
#define H2 X2
#define H3 X3
#define H4 X4
#define H5 X5
#define H6 X6
#define H7 X7

// STORE_SCORES sums each of V0 to V3: its halves, and then neighbours twice.
#define FOLD(a, b) VPERM2F128 $0x20, b, a, Y4; VPERM2F128 $0x31, b, a, a; VADDPS Y4, a, a
#define STORE_SCORES \
	FOLD(Y0, Y2); FOLD(Y1, Y3); \
	VHADDPS Y1, Y0, Y0; VHADDPS Y0, Y0, Y0; \
	VPERMPD $0x08, Y0, Y0; \
	VMOVUPS X0, (DI)

#include "attention_amd64.h"

TEXT ·widenAVX2(SB), NOSPLIT, $0-56
	WIDEN

TEXT ·scoreAVX2(SB), NOSPLIT, $0-40
	SCORE

TEXT ·mixAVX2(SB), NOSPLIT, $0-56
	MIX

TEXT ·roundToHalves(SB), NOSPLIT, $0-32
	MOVQ out_base+0(FP), DI
	MOVQ in+24(FP), SI
	XORL AX, AX

eight:
	VMOVUPS (SI)(AX*4), Y0
	ROUND(Y0, X0)
	VMOVUPS Y0, (DI)(AX*4)
	ADDQ    $8, AX
	CMPQ    AX, out_len+8(FP)
	JNE     eight
	VZEROUPPER
	RET

TEXT ·fromHalf(SB), NOSPLIT, $0-12
	MOVWLZX   half+0(FP), AX
	VMOVD     AX, X0
	VCVTPH2PS X0, X0
	VMOVSS    X0, ret+8(FP)
	RET

TEXT ·blend(SB), NOSPLIT, $0-56
	MOVQ   sums_base+0(FP), DI
	MOVQ   others_base+24(FP), SI
	VMOVSS keep+48(FP), X1
	VMOVSS add+52(FP), X2
	XORL   AX, AX

sum:
	VMULSS      (SI)(AX*4), X2, X0
	VFMADD231SS (DI)(AX*4), X1, X0
	VMOVSS      X0, (DI)(AX*4)
	INCQ        AX
	CMPQ        AX, sums_len+8(FP)
	JNE         sum
	RET
