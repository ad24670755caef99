// The loops of Attention for either width of vector. The includer defines
// VECTOR, its bytes; V0 to V13; H0 to H7, the low halves of V0 to V7; and STORE_SCORES.

#include "common_amd64.h"

// A row is prefetched a strip before its use.
#define WIDEN \
	MOVQ out+0(FP), DI; \
	MOVQ rows+8(FP), SI; \
	MOVQ positions_base+24(FP), R8; \
	MOVQ positions_len+32(FP), CX; \
	MOVQ cols+48(FP), DX; \
row: \
	MOVLQSX (R8), R9; IMULQ stride+16(FP), R9; ADDQ SI, R9; \
	MOVLQSX (4*const_strip)(R8), R10; IMULQ stride+16(FP), R10; ADDQ SI, R10; \
	XORL AX, AX; \
vectors: \
	PREFETCHT0 (R10)(AX*2); \
	VCVTPH2PS (R9)(AX*2), V0; VCVTPH2PS (VECTOR/2)(R9)(AX*2), V1; \
	VMOVUPS V0, (DI); VMOVUPS V1, VECTOR(DI); \
	ADDQ $(2*VECTOR), DI; \
	ADDQ $(VECTOR/2), AX; \
	CMPQ AX, DX; \
	JNE vectors; \
	ADDQ $4, R8; \
	DECQ CX; \
	JNZ row; \
	VZEROUPPER; \
	RET

// ggml keeps four vectors of sums, and adds the first and third before the second and fourth.
// PAIR makes one such addition for the four keys at R8 to R11, into a, b, c and d.
#define KEY(at, key, sum, other) \
	VFMADD231PS (at)(key)(AX*1), V12, sum; VFMADD231PS (at+2*VECTOR)(key)(AX*1), V13, other
#define ZERO(a, b, c, d) VXORPS a, a, a; VXORPS b, b, b; VXORPS c, c, c; VXORPS d, d, d
#define PAIR(at, a, b, c, d, label) \
	ZERO(a, b, c, d); ZERO(V8, V9, V10, V11); \
	XORL AX, AX; \
label: \
	VMOVUPS (at)(SI)(AX*1), V12; VMOVUPS (at+2*VECTOR)(SI)(AX*1), V13; \
	KEY(at, R8, a, V8); KEY(at, R9, b, V9); KEY(at, R10, c, V10); KEY(at, R11, d, V11); \
	ADDQ $(4*VECTOR), AX; \
	CMPQ AX, DX; \
	JNE label; \
	VADDPS V8, a, a; VADDPS V9, b, b; VADDPS V10, c, c; VADDPS V11, d, d

#define SCORE \
	MOVQ out+0(FP), DI; \
	MOVQ query+8(FP), SI; \
	MOVQ keys+16(FP), R8; \
	MOVQ n+24(FP), CX; \
	MOVQ cols+32(FP), DX; \
	SHLQ $2, DX; \
four: \
	LEAQ (R8)(DX*1), R9; LEAQ (R8)(DX*2), R10; LEAQ (R9)(DX*2), R11; \
	PAIR(0, V0, V1, V2, V3, even); \
	PAIR(VECTOR, V4, V5, V6, V7, odd); \
	VADDPS V4, V0, V0; VADDPS V5, V1, V1; VADDPS V6, V2, V2; VADDPS V7, V3, V3; \
	STORE_SCORES; \
	LEAQ (R8)(DX*4), R8; \
	ADDQ $16, DI; \
	SUBQ $4, CX; \
	JGT four; \
	VZEROUPPER; \
	RET

// SUMS(F) calls F(n, v, h) for each vector of sums that is in a register.
#define FOUR_SUMS(F) F(0, V0, H0); F(1, V1, H1); F(2, V2, H2); F(3, V3, H3)
#define EIGHT_SUMS(F) FOUR_SUMS(F); F(4, V4, H4); F(5, V5, H5); F(6, V6, H6); F(7, V7, H7)

#define LOAD_SUM(n, v, h) VMOVUPS (n*VECTOR)(DI), v
#define STORE_SUM(n, v, h) VMOVUPS v, (n*VECTOR)(DI)
#define ROUND(v, h) VCVTPS2PH $0, v, h; VCVTPH2PS h, v
#define ADD_VALUE(n, v, h) VFMADD231PS (n*VECTOR)(R9), V8, v; ROUND(v, h)
#define SCALE_AND_ADD(n, v, h) VMULPS V8, v, v; ROUND(v, h); VADDPS (n*VECTOR)(R9), v, v; ROUND(v, h)

// COLUMNS takes as many columns as SUMS holds through all values. Each pass totals the weights anew, in X9.
#define COLUMNS(SUMS, size, value, usual, next) \
	SUMS(LOAD_SUM); \
	VMOVSS (R12), X9; \
	MOVQ SI, R9; \
	XORL AX, AX; \
value: \
	VBROADCASTSS (R8)(AX*4), V8; \
	CMPL (R8)(AX*4), $0; \
	JGE usual; \
	VXORPS V10, V8, V8; \
	VFMADD213SS X11, X8, X9; \
	SUMS(SCALE_AND_ADD); \
	JMP next; \
usual: \
	VADDSS X8, X9, X9; \
	SUMS(ADD_VALUE); \
next: \
	ADDQ DX, R9; \
	INCQ AX; \
	CMPQ AX, CX; \
	JNE value; \
	SUMS(STORE_SUM); \
	ADDQ $(size), DI; \
	ADDQ $(size), SI; \
	SUBQ $(size), BX; \
	JMP columns

#define MIX \
	SPLAT(0x80000000, V10); \
	SPLAT(0x3f800000, V11); \
	MOVQ sums+0(FP), DI; \
	MOVQ total+8(FP), R12; \
	MOVQ values+16(FP), SI; \
	MOVQ weights_base+24(FP), R8; \
	MOVQ weights_len+32(FP), CX; \
	MOVQ cols+48(FP), DX; \
	SHLQ $2, DX; \
	MOVQ DX, BX; \
columns: \
	CMPQ BX, $(4*VECTOR); \
	JLT done; \
	JEQ four; \
	COLUMNS(EIGHT_SUMS, 8*VECTOR, value8, usual8, next8); \
four: \
	COLUMNS(FOUR_SUMS, 4*VECTOR, value4, usual4, next4); \
done: \
	VMOVSS X9, (R12); \
	VZEROUPPER; \
	RET
