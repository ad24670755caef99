// Activations are quantised with AVX2 on every CPU: it is a small part of any product.

#include "common_amd64.h"

// WIDEST fills Y0 with its largest lane.
#define WIDEST \
	VPERM2F128 $1, Y0, Y0, Y1; VMAXPS Y1, Y0, Y0; \
	VPERMILPS $0x4e, Y0, Y1; VMAXPS Y1, Y0, Y0; \
	VPERMILPS $0xb1, Y0, Y1; VMAXPS Y1, Y0, Y0

// LARGER keeps the larger magnitudes in y, and passes over NaNs.
#define LARGER(at, y) VANDPS at(SI)(AX*1), Y15, Y4; VMAXPS y, Y4, y

// ROUNDED rounds as ggml does for Q8_K, to the low byte of a sum with 3<<22.
// Converting would differ where the factor has overflowed.
#define ROUNDED(at, y) \
	VMULPS at(SI), Y7, y; VADDPS Y12, y, y; \
	VPAND Y11, y, y; VPMINSD Y10, y, y; VPAND Y9, y, y

TEXT ·quantizeWide(SB), NOSPLIT, $0-24
	MOVQ out+0(FP), DI
	MOVQ in+8(FP), SI
	MOVQ blocks+16(FP), R8
	SPLAT(0x7fffffff, Y15)
	SPLAT(0x01010101, Y14)
	SPLAT(0x00010001, Y13)
	SPLAT(0x4b400000, Y12)
	SPLAT(0x007fffff, Y11)
	SPLAT(0x0040007f, Y10)
	SPLAT(0x000000ff, Y9)
	VMOVDQU ·afterPacking(SB), Y8

block:
	VXORPS X0, X0, X0; VXORPS X1, X1, X1; VXORPS X2, X2, X2; VXORPS X3, X3, X3
	XORL   AX, AX

largest:
	LARGER(0, Y0); LARGER(32, Y1); LARGER(64, Y2); LARGER(96, Y3)
	ADDL   $128, AX
	CMPL   AX, $(4*const_wideLen)
	JNE    largest
	VMAXPS Y1, Y0, Y0; VMAXPS Y3, Y2, Y2; VMAXPS Y2, Y0, Y0
	WIDEST
	VXORPS X7, X7, X7 // the factor
	VXORPS X6, X6, X6 // its inverse
	VPTEST X0, X0
	JZ     scaled
	MOVQ   $-32, AX

	// The first activation of the largest magnitude becomes -127.
first:
	ADDQ         $32, AX
	VANDPS       (SI)(AX*1), Y15, Y1
	VPCMPEQD     Y0, Y1, Y1
	VMOVMSKPS    Y1, BX
	BSFL         BX, BX
	JZ           first
	ADDQ         SI, AX
	VMOVSS       $(-127.0), X7
	VDIVSS       (AX)(BX*4), X7, X7
	VMOVSS       $(1.0), X6
	VDIVSS       X7, X6, X6
	VBROADCASTSS X7, Y7

scaled:
	VMOVD X6, AX
	MOVL  AX, wideInput_D(DI)
	BTCL  $31, AX
	MOVL  AX, wideInput_NegD(DI)
	XORL  CX, CX
	MOVQ  DI, DX

quants:
	ROUNDED(0, Y0); ROUNDED(32, Y1); ROUNDED(64, Y2); ROUNDED(96, Y3)
	VPACKUSDW    Y1, Y0, Y0; VPACKUSDW Y3, Y2, Y2; VPACKUSWB Y2, Y0, Y0
	VPERMD       Y0, Y8, Y0
	VMOVDQU      Y0, (DX)
	VPMADDUBSW   Y0, Y14, Y0; VPMADDWD Y13, Y0, Y0
	VPSHUFD      $0x4e, Y0, Y1; VPADDD Y1, Y0, Y0
	VPSHUFD      $0xb1, Y0, Y1; VPADDD Y1, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VMOVD        X0, AX
	VMOVD        X1, BX
	MOVW         AX, wideInput_Sums16(DI)(CX*4)
	MOVW         BX, (wideInput_Sums16+2)(DI)(CX*4)
	ADDL         BX, AX
	MOVW         AX, wideInput_Sums32(DI)(CX*2)
	ADDQ         $128, SI
	ADDQ         $32, DX
	INCL         CX
	CMPL         CX, $8
	JNE          quants
	ADDQ         $wideInput__size, DI
	DECQ         R8
	JNZ          block
	VZEROUPPER
	RET

#define CONVERTED(at, y) VMULPS at(SI), Y7, y; VCVTPS2DQ y, y

TEXT ·quantizeNarrow(SB), NOSPLIT, $0-32
	MOVQ         out+0(FP), DI
	MOVQ         in+8(FP), SI
	MOVQ         blocks+16(FP), CX
	IMUL3Q       $narrowInput__size, CX, DX
	ADDQ         DI, DX // the scales
	SPLAT(0x7fffffff, Y15)
	SPLAT(0x01010101, Y14)
	SPLAT(0x42fe0000, Y12) // 127
	MOVQ         bias+24(FP), AX
	NEGL         AX
	VMOVD        AX, X13
	VPBROADCASTW X13, Y13
	VXORPS       X11, X11, X11
	VMOVDQU      ·afterPacking(SB), Y8

block:
	VANDPS (SI), Y15, Y0; VANDPS 32(SI), Y15, Y1; VANDPS 64(SI), Y15, Y2; VANDPS 96(SI), Y15, Y3
	VMAXPS Y1, Y0, Y0; VMAXPS Y2, Y0, Y0; VMAXPS Y3, Y0, Y0
	WIDEST

	// ggml stores the scale in half precision.
	VDIVPS    X12, X0, X6
	VCVTPS2PH $0, X6, X6
	VCVTPH2PS X6, X6
	VMOVSS    X6, (DX)

	// The factor is 127 over the largest magnitude, or 0 if that is.
	VDIVPS Y0, Y12, Y7
	VCMPPS $4, Y11, Y0, Y0
	VANDPS Y0, Y7, Y7

	CONVERTED(0, Y0); CONVERTED(32, Y1); CONVERTED(64, Y2); CONVERTED(96, Y3)
	VPACKSSDW  Y1, Y0, Y0; VPACKSSDW Y3, Y2, Y2; VPACKSSWB Y2, Y0, Y0
	VPERMD     Y0, Y8, Y0
	VMOVDQU    Y0, narrowInput_Q(DI)
	VPMADDUBSW Y0, Y14, Y0; VPMADDWD Y13, Y0, Y0
	VMOVDQU    Y0, narrowInput_Unbias(DI)
	ADDQ       $128, SI
	ADDQ       $narrowInput__size, DI
	ADDQ       $4, DX
	DECQ       CX
	JNZ        block
	VZEROUPPER
	RET
