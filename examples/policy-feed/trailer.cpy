       01  FEED-TRAILER.
           05  KIND              PIC X.
           05  RECORD-COUNT      PIC 9(9).
           05  HASH-TOTAL        PIC S9(13)V99 COMP-3.
