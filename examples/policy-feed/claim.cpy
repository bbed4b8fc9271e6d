       01  CLAIM-RECORD.
           05  KIND              PIC X.
           05  POLICY-ID         PIC 9(9) COMP.
           05  CLAIM-ID          PIC 9(9).
           05  AMOUNT            PIC S9(7)V99 COMP-3.
