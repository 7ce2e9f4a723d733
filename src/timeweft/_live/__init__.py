"""Serving: an Aligner whose series take samples as they come.

aligner     `Live`, which reads the pushes and calls that the kernels leave to Python
series      one series' buffers, and how samples get into them
outline     what a series is, apart from its samples
held_times  the type in which a series holds its times
values      pushed values of any form, as the cells of the buffers
labels      the group labels that a key has had
history     how far back a call may ask
needs       which samples a series must keep, and which a call reads
calls       a plan's programs, pointed at the buffers
shortcuts   calls that the kernels can repeat on their own
forks       keeping the locks sound in a forked child
"""
