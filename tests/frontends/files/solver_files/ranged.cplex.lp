\ENCODING=ISO-8859-1
\Problem name: ranged.mps

Minimize
 obj: - 3 x - 2 y + z + 4 w - 5 u + 7 v + 9 k + 10
Subject To
 r1: x + y + w + u + k <= 14
 r2: x - z - Rgr2  = -2
 r3: y + 2 z - Rgr3  = 6
 r4: x - w - Rgr4  = 1
 r5: y + z + v - Rgr5  = 20
Bounds
 0 <= x <= 5
      z Free
      w >= -3
 0 <= u <= 2
      v Free
 0 <= Rgr2 <= 5
 0 <= Rgr3 <= 3
-2 <= Rgr4 <= 0
-6 <= Rgr5 <= 0
End
