       01  POLICY-RECORD.
           05  KIND              PIC X.
           05  POLICY-ID         PIC 9(9) COMP.
           05  HOLDER            PIC X(24).
           05  PRODUCT           PIC X(4).
           05  AMOUNT            PIC S9(7)V99 COMP-3.
