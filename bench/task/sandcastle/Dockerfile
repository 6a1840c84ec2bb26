ARG BASE
FROM $BASE
ENV PATH=/kit:$PATH
WORKDIR /home/agent
# sleep ignores SIGTERM as PID 1, which would cost sandcastle ten seconds a round.
STOPSIGNAL SIGKILL
ENTRYPOINT ["sleep", "infinity"]
CMD []
