"""Many lines, cells, numbers or times at once.

What a text means is still decided where one is read by itself. These give the same, or UNREAD.
"""

import math

# In place of a number whose text has to be read by itself, to be skipped or counted.
UNREAD = math.inf
