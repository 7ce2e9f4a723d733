"""`merge_asof`: pandas' arguments in and pandas' frame out, with timeweft's matching in between.

call       the function, which takes these steps in turn
side       reads the keys and columns of each frame
matching   checks the keys as pandas does, and matches the rows
widening   gives integers and booleans the types that pandas gives them after a miss
finishing  gives the result pandas' header, index, key columns and metadata
"""

from .call import merge_asof

__all__ = ["merge_asof"]
