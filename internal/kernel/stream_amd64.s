#include "common_amd64.h"

// One load brings in a whole cache line, on any CPU.
TEXT ·stream(SB), NOSPLIT, $0-24
	MOVQ memory_base+0(FP), SI
	MOVQ memory_len+8(FP), CX
	JMP  test

line:
	PREFETCHT0 (2*AHEAD)(SI)
	MOVQ       (SI), AX
	ADDQ       $64, SI

test:
	SUBQ $64, CX
	JGE  line
	RET

TEXT ·startPrefetch(SB), NOSPLIT, $0-8
	MOVQ weights+0(FP), SI
	MOVL $(AHEAD/256), CX

lines:
	LINES4(PREFETCHT0, 0, SI)
	ADDQ $256, SI
	DECL CX
	JNZ  lines
	RET
