//! Starting, watching and stopping the server under test.
