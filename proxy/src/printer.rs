//! Prints the output of the whole job. It runs in the top proxy, which has the stdout and stderr of
//! `mpiexec`, so the output of local ranks crosses no link.
//!
//! Those descriptors are shared with other programs and must stay blocking. A thread writes to them, so that
//! a reader who stalls cannot keep the proxy from serving PMI or passing on a signal.

mod pattern;
mod sink;

use std::{
    io,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::Instant,
};

use mio::Waker;

use self::sink::Sink;
use crate::control::{Failure, Setup, Stream, Text};
use crate::tree::WINDOW;

pub enum Item {
    Text(Text),
    /// A line of our own.
    Line(Stream, String),
}

/// What the printer tells the event loop.
pub enum Receipt {
    /// Text of this cost has been written.
    Written(usize),
    Failed(Failure),
    /// All has been written, after [`Printer::close`].
    Closed {
        mid_line: bool,
    },
}

pub struct Printer {
    items: Option<Sender<Item>>,
    receipts: Receiver<Receipt>,
    /// The thread is started by the first item.
    unstarted: Option<Writer>,
    /// Outlives the thread, or its last wake-up would be lost.
    _waker: Arc<Waker>,
}

struct Writer {
    setup: Arc<Setup>,
    began: Instant,
    items: Receiver<Item>,
    receipts: Sender<Receipt>,
    waker: Arc<Waker>,
}

impl Printer {
    /// A printer that uses `waker` when it has a receipt.
    pub fn new(setup: Arc<Setup>, waker: Waker) -> Self {
        let waker = Arc::new(waker);
        let (items, receipts) = (mpsc::channel(), mpsc::channel());
        let writer = Writer {
            setup,
            began: Instant::now(),
            items: items.1,
            receipts: receipts.0,
            waker: Arc::clone(&waker),
        };
        Self { items: Some(items.0), receipts: receipts.1, unstarted: Some(writer), _waker: waker }
    }

    pub fn print(&mut self, item: Item) -> io::Result<()> {
        if let Some(writer) = self.unstarted.take() {
            thread::Builder::new().spawn(|| writer.run())?;
        }
        // The thread takes items until we hang up.
        let _ = self.items.as_ref().map(|items| items.send(item));
        Ok(())
    }

    /// Says that nothing more will be printed.
    pub fn close(&mut self) {
        self.items = None;
        if let Some(writer) = self.unstarted.take() {
            writer.report(Receipt::Closed { mid_line: false });
        }
    }

    pub fn next_receipt(&self) -> Option<Receipt> {
        self.receipts.try_recv().ok()
    }
}

impl Writer {
    fn run(self) {
        let mut sink = Sink::new(&self.setup.output, self.began);
        let mut unreported = 0;
        while let Ok(first) = self.items.recv() {
            for item in [first].into_iter().chain(self.items.try_iter()) {
                match item {
                    Item::Text(text) => {
                        sink.print(&text);
                        unreported += text.cost();
                    }
                    Item::Line(stream, line) => sink.say(stream, &line),
                }
                if unreported >= WINDOW / 2 {
                    sink.widen_stdout();
                    self.report(Receipt::Written(std::mem::take(&mut unreported)));
                }
                self.report_failure(&mut sink);
            }
            sink.flush();
            self.report_failure(&mut sink);
        }
        self.report(Receipt::Closed { mid_line: sink.is_mid_line() });
    }

    fn report_failure(&self, sink: &mut Sink<'_>) {
        sink.take_failure().into_iter().for_each(|failure| self.report(Receipt::Failed(failure)));
    }

    /// Either call fails only when the event loop is gone.
    fn report(&self, receipt: Receipt) {
        let _ = self.receipts.send(receipt);
        let _ = self.waker.wake();
    }
}
