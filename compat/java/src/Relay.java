package compat;

import java.io.IOException;
import java.net.*;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;

/** Forwards a loopback port to the broker's, as a container's port mapping does, and can fail as a network does. */
final class Relay implements AutoCloseable {
    final AtomicLong bytesToBroker = new AtomicLong();
    volatile boolean dropsRequests, dropsAnswers;
    private final ServerSocket listener = new ServerSocket(0, 16, InetAddress.getLoopbackAddress());
    private final Queue<Socket> sockets = new ConcurrentLinkedQueue<>();

    Relay(int brokerPort) throws IOException {
        untilClosed(() -> {
            while (true) {
                Socket client = listener.accept(), broker = new Socket(listener.getInetAddress(), brokerPort);
                sockets.add(client);
                sockets.add(broker);
                untilClosed(() -> copy(client, broker, true));
                untilClosed(() -> copy(broker, client, false));
            }
        });
    }

    String url() {
        return "pulsar://127.0.0.1:" + listener.getLocalPort();
    }

    private void copy(Socket from, Socket to, boolean isRequest) throws IOException {
        var buffer = new byte[1 << 14];
        for (int count; (count = from.getInputStream().read(buffer)) > 0; ) {
            if (!(isRequest ? dropsRequests : dropsAnswers)) {
                bytesToBroker.addAndGet(isRequest ? count : 0);
                to.getOutputStream().write(buffer, 0, count);
            }
        }
    }

    /** Ends the connections so far. New ones work. */
    void cut() throws IOException {
        var old = java.util.List.copyOf(sockets);
        dropsRequests = dropsAnswers = false;
        for (var socket : old) {
            socket.close();
        }
    }

    @Override
    public void close() throws IOException {
        listener.close();
        cut();
    }

    private static void untilClosed(Kit.Action work) {
        new Thread(() -> {
            try {
                work.run();
            } catch (Exception closed) {
                // That is how each of these threads ends.
            }
        }).start();
    }
}
