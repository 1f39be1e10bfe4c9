import java.io.BufferedReader;
import java.io.FileReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import weka.classifiers.rules.JRip;
import weka.core.Instances;

/** Answers each line "train TAB test TAB prune" with the fit's CPU seconds, its accuracy and its rules. */
public class JRipTimer {
    static Instances read(String path) throws Exception {
        Instances data = new Instances(new BufferedReader(new FileReader(path)));
        data.setClassIndex(data.numAttributes() - 1);
        return data;
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = requests.readLine()) != null; ) {
            String[] fields = line.split("\t");
            Instances train = read(fields[0]), test = read(fields[1]);
            JRip learner = new JRip();
            learner.setUsePruning(Boolean.parseBoolean(fields[2]));
            long start = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
            learner.buildClassifier(train);
            long nanoseconds = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - start;
            double right = 0;
            for (int row = 0; row < test.numInstances(); row++) {
                if (learner.classifyInstance(test.instance(row)) == test.instance(row).classValue()) right++;
            }
            System.out.println(
                nanoseconds / 1e9 + " " + right / test.numInstances() + " " + (learner.getRuleset().size() - 1));
        }
    }
}
