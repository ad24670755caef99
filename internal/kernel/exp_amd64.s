// nearestExp works in doubles: it splits x into n*ln(2) + r, sums ten terms of r's series, and adds n to the exponent.
// That is right to a ten-thousandth of a float's last place. The result is then rounded with a margin added and with it
// taken away, and is sure if both give the same float.

#include "textflag.h"

#define QUADS(n, bits) DATA numbers<>+(n*32)(SB)/8, $bits; DATA numbers<>+(n*32+8)(SB)/8, $bits; DATA numbers<>+(n*32+16)(SB)/8, $bits; DATA numbers<>+(n*32+24)(SB)/8, $bits
#define NUMBER(n) numbers<>+(n*32)(SB)
#define LOG2_E 9
#define ROUNDER 10
#define LN2 11
#define MARGIN 12
#define LEAST 13
QUADS(0, 1.0) // 1/1!
QUADS(1, 0.5) // 1/2!
QUADS(2, 0.16666666666666666) // 1/3!
QUADS(3, 0.041666666666666664) // 1/4!
QUADS(4, 0.008333333333333333) // 1/5!
QUADS(5, 0.001388888888888889) // 1/6!
QUADS(6, 0.0001984126984126984) // 1/7!
QUADS(7, 2.48015873015873e-05) // 1/8!
QUADS(8, 2.7557319223985893e-06) // 1/9!
QUADS(LOG2_E, 1.4426950408889634)
QUADS(ROUNDER, 6755399441055744.0) // 1.5 * 2^52
QUADS(LN2, 0.6931471805599453)
QUADS(MARGIN, 0x200000)            // 1/256 of a float's last place, in a double's
QUADS(LEAST, 0xc2ae0000c2ae0000)   // -87 as floats; below it results are denormal
GLOBL numbers<>(SB), RODATA|NOPTR, $(14*32)

#define rX DI
#define rUnsure SI
#define rEnd CX
#define yTerm Y13
#define yX Y14

// ALL(F) calls F(at, r, n, sum, low, high) for each quarter of sixteen floats. low and high are the low halves of sum and r.
#define ALL(F) F(0, Y0, Y1, Y2, X2, X0); F(16, Y3, Y4, Y5, X5, X3); F(32, Y6, Y7, Y8, X8, X6); F(48, Y9, Y10, Y11, X11, X9)
#define SPLIT(at, r, n, sum, low, high) \
	VCVTPS2PD at(rX), r; VMOVUPD NUMBER(ROUNDER), n; VFMADD231PD NUMBER(LOG2_E), r, n; \
	VSUBPD NUMBER(ROUNDER), n, sum; VFNMADD231PD NUMBER(LN2), sum, r; VMOVUPD NUMBER(8), sum
#define TERM(i) VMOVUPD NUMBER(i), yTerm; VFMADD213PD yTerm, Y0, Y2; VFMADD213PD yTerm, Y3, Y5; VFMADD213PD yTerm, Y6, Y8; VFMADD213PD yTerm, Y9, Y11
#define ROUND(at, r, n, sum, low, high) \
	VPSLLQ $52, n, n; VPADDQ n, sum, sum; \
	VPADDQ NUMBER(MARGIN), sum, r; VPSUBQ NUMBER(MARGIN), sum, sum; VCVTPD2PSY r, high; VCVTPD2PSY sum, low

// KEEP stores the sure ones of the i-th eight results, which it joins from two quarters.
#define KEEP(i, low, nextLow, high, nextHigh) \
	VINSERTF128 $1, nextLow, low, low; VINSERTF128 $1, nextHigh, high, high; \
	VMOVUPS (32*i)(rX), yX; \
	VCMPPS $4, high, low, high; VCMPPS $9, NUMBER(LEAST), yX, Y1; VORPS Y1, high, high; /* not equal; not at least */ \
	VBLENDVPS high, yX, low, low; \
	VMOVUPS low, (32*i)(rX); \
	VMOVMSKPS high, AX; MOVB AX, i(rUnsure)

TEXT ·nearestExp(SB), NOSPLIT, $0-32
	MOVQ x_base+0(FP), rX
	MOVQ x_len+8(FP), rEnd
	MOVQ unsure+24(FP), rUnsure
	LEAQ (rX)(rEnd*4), rEnd
sixteen:
	ALL(SPLIT)
	TERM(7); TERM(6); TERM(5); TERM(4); TERM(3); TERM(2); TERM(1); TERM(0); TERM(0)
	ALL(ROUND)
	KEEP(0, Y2, X5, Y0, X3); KEEP(1, Y8, X11, Y6, X9)
	ADDQ $64, rX
	ADDQ $2, rUnsure
	CMPQ rX, rEnd
	JNE sixteen
	VZEROUPPER
	RET
