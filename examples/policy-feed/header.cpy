       01  FEED-HEADER.
           05  KIND              PIC X.
           05  FEED-NUMBER       PIC 9(6).
