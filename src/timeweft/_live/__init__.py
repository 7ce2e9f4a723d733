"""The live Aligner, which serves a model from samples that are pushed as they arrive.

aligner     `Live`, which handles the pushes and calls that the kernels leave to Python
series      one series' buffers, and how samples get into them
outline     a series' names, types and rule, without its samples
held_times  the type in which a series holds its times
values      converting pushed values to the cells that the buffers store
labels      checking the types of group labels
history     how far into the past a call's times may lie
needs       which samples a series must keep, and which a call reads
calls       a plan's programs, pointed at the buffers
shortcuts   recording a call, so that the kernels can repeat it without Python
forks       keeping the locks and buffers usable in a forked child
"""
